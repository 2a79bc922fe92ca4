"""No module leads back to itself, not even by an import in a function or for types alone."""

import grimp


def circles(graph):
    """Return each set of modules that all lead to each other."""
    reached = {module: graph.find_upstream_modules(module) for module in graph.modules}
    sets = ({one, *(other for other in reached[one] if one in reached[other])} for one in reached)
    return {tuple(sorted(each)) for each in sets if len(each) > 1}


def test_the_only_circle_is_that_of_an_ad_which_evaluates_itself():
    """`classad2` has `ClassAd.eval`, and an expression's value may be an ad."""
    graph = grimp.build_graph("negotiator", cache_dir=None)
    assert circles(graph) == {("negotiator.expr.classad", "negotiator.expr.evaluator")}
