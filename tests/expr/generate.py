"""Random expressions and damaged texts, for the fuzz tests."""

MY = """[One = 1; Half = 0.5; Name = "Slot1@Host"; Yes = true; Hole = undefined; Both = 10;
    Sum = Both + TARGET.Both; Far = Theirs; Loop = Loop ?: 3; Items = {Both, 2.5, "a", Theirs};
    Box = [Both = 30; Up = One; Out = TARGET.Both; Far = Theirs]; Need = Mem > One]"""
TARGET = """[Theirs = 2; Both = 20; Back = TARGET.One + Both; Words = "a, b,C"; Card = [Mem = 8];
    Cards = {Card, [Mem = 0; Up = One], undefined}]"""

NAMES = """One Half Name Yes Hole Both Sum Far Loop Items Box Need Theirs Back Words Card Cards Gone
    Mem Up Out""".split()  # noqa: SIM905
INTEGERS = """0 1 2 3 -1 -2 5 7 10 63 64 -256 61 3661 90061 -90061 1700000000 4294967297
    9007199254740993 9223372036854775807 -9223372036854775808""".split()  # noqa: SIM905
REALS = ["0.0", "-0.0", "0.5", "1.0", "2.5", "-2.5", "3.75", "1e-9", "1e18", "1e308", "61.5"]
STRINGS = [
    *("", " ", "a", "A", "abc", "aBc d", "é", "É", "a,b, c", "b;a", ",,a, ,b", "1,2,3", "1.5 -2"),
    *("-1,-2", "12", "1.10", "1.9", "1.09", "1.0", "010", "0x1F", " 3e2x", "inf", "true", "FALSE"),
    *("u@h@x", ",", ";", "<", "==", "is", "isnt", "i", "g", "f", "ig", "x", "One + 1", "Both"),
    *("^a", "(a)(x)?", "b*", "[a-c]+", "(", r"\\d+", r"<\\1>", r"\\0\\2", r"a\nb", r"q\"'"),
    *("A=1 B='x y'", "B=2;A=x y", "%Y-%m-%d %H:%M:%S %j %a", "1+02:03:04", "2020-02-30T01:02:03Z"),
]
OTHERS = [
    *("true", "false", "undefined", "error", 'real("nan")', 'real("-inf")', "relTime(90061.5)"),
    *("relTime(-61)", "absTime(1700000000, 3600)", 'absTime("2020-01-31T12:00:00-05:30")'),
]
BINARY = "+ - * / % < <= == != >= > =?= =!= is isnt && || && || & | ^ << >> >>> ?:".split()  # noqa: SIM905

# The kinds of each function's usual arguments: string, number, list, time, reference or anything.
SIGNATURES = {
    "a": "isUndefined isError isString isInteger isReal isList isClassAd isBoolean isAbstime "
    "isReltime int real bool string size toUpper toLower debug floor",
    "n": "floor ceiling round interval absTime relTime splitTime formatTime",
    "t": "getYear getMonth getDayOfYear getDayOfMonth getDayOfWeek getDays getHours getMinutes "
    "getSeconds splitTime absTime relTime string int",
    "s": "int real size split splitUserName splitSlotName eval stringListSize stringListSum "
    "stringListAvg stringListMin stringListMax envV1ToV2 argsToList userHome absTime relTime",
    "l": "sum avg min max size join listToArgs string",
    "r": "unparse unresolved",
    "nn": "pow quantize absTime",
    "nl": "quantize member",
    "al": "member identicalMember join",
    "rl": "countMatches evalInEachContext",
    "bl": "countMatches evalInEachContext",
    "ts": "formatTime",
    "sn": "substr argsToList",
    "sl": "regexpMember join",
    "ss": "strcmp stricmp versioncmp versionLT versionGE split regexp stringListMember userMap "
    "stringListIMember stringListSubsetMatch stringListISubsetMatch stringListsIntersect "
    "stringList_regexpMember stringListSize stringListSum mergeEnvironment userHome",
    "snn": "substr",
    "aaa": "ifThenElse strcat join",
    "sla": "anyCompare allCompare",
    "sss": "regexp regexps replace replaceAll version_in_range stringListMember "
    "stringListsIntersect stringListSubsetMatch",
    "ssss": "regexps replace stringList_regexpMember userMap",
}
CALLS = [(name, kinds) for kinds, names in SIGNATURES.items() for name in names.split()]


def expression(rng, depth=3, kind="a"):
    """Return a random expression, which is most often of the given kind."""
    if kind == "a" or rng.random() < 0.15:
        kind = rng.choice("snnrrolt" + "bbbcccccx" * (depth > 0))

    def part(kind="a"):
        return expression(rng, rng.randrange(depth) if depth else 0, kind)

    match kind:
        case "l" if depth and rng.random() < 0.8:
            of = rng.choice("nnsa")
            return "{" + ", ".join(part(of) for _ in range(rng.randrange(4))) + "}"
        case "b":
            return rng.choice(["{} {} {}", "({} {} {})"]).format(part(), rng.choice(BINARY), part())
        case "c":
            name, kinds = rng.choice(CALLS)
            return f"{name}({', '.join(map(part, kinds))})"
        case "x":
            shapes = ["-({})", "!{}", "~{}", "+{}", "{} ? {} : {}", "({})[{}]", "({}).Up"]
            shapes += ["[Up = {}; One = {}]", "[Up = {}; Both = {}].Up", "{{{}, {}}}[1]"]
            return rng.choice(shapes).format(part(), part(), part())
    return atom(rng, kind)


def atom(rng, kind):
    choices = {
        "s": [f'"{rng.choice(STRINGS)}"'],
        "n": INTEGERS + REALS,
        "t": OTHERS[6:],
        "l": ["Items", "TARGET.Cards", "Cards", 'split("b a c")'],
        "r": [rng.choice(["", "", "MY.", "TARGET.", "Box."]) + rng.choice(NAMES)],
    }
    return rng.choice(choices.get(kind, OTHERS))


def damage(rng, text):
    """Return `text` with a few pieces cut, repeated or replaced."""
    marks = [*"\"'\\()[]{}<>;,.=?:!-+/*&e0 \n\0é\udcff", "/*", "//", "1e", "0x", "\n\n", "</c>"]
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 0, 1, 1, 5])
        text = text[:start] + rng.choice(["", text[start:end] * 2, *marks]) + text[end:]
    return text
