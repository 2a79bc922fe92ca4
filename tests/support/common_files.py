"""A slot of HTCondor 25.12 that has a catalog of 9,000 KB, and a job that needs 400 besides."""

CATALOG_SPACE = (
    'ifThenElse(MappingMethod ?: "" != "Copy", ifThenElse(RequestedCatalogs =?= undefined'
    " || Catalogs =?= undefined, 0, sum(evalInEachContext(member(CatalogID, RequestedCatalogIDs)"
    " ? CatalogSize : 0, Catalogs))), 0)"
)
HAS_DB = {
    "Disk": 1000,
    "Catalogs": "{ catalog_1 }",
    "catalog_1": '[ CatalogID = "c1"; CatalogSize = 9000 ]',
    "Requirements": "WithinResourceLimits",
    "WithinResourceLimits": f"MY.Disk > 0 && (TARGET.RequestDisk - {CATALOG_SPACE}) <= MY.Disk",
}
NEEDS_DB = {"RequestDisk": 9400, "RequestedCatalogs": '{ "db" }', "RequestedCatalogIDs": '{ "c1" }'}
