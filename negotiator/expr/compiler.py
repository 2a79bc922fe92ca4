"""A syntax tree to nested closures.

Matching spends its time here. So the closures for names, comparisons, sums and `&&` handle the
common case in line, and leave every other to `operators` or `runtime`, which hold the rules.
"""

from collections.abc import Callable
from operator import add, mul, sub
from typing import Any

from negotiator.expr import functions, nodes, operators
from negotiator.expr.attribute import Attribute, Attributes
from negotiator.expr.limits import CHARACTERS_PER_STEP
from negotiator.expr.nodes import Node, Scope
from negotiator.expr.operators import truth
from negotiator.expr.runtime import (
    SPECIAL_NAMES,
    Code,
    Context,
    EvaluationRun,
    ListValue,
    NestedAttributes,
)
from negotiator.expr.values import ERROR, INT_MAX, INT_MIN, NUMBERS, UNDEFINED, Result

_SUMS_AND_PRODUCTS = {"+": add, "-": sub, "*": mul}


def compile_node(node: Node) -> Code:
    """Return the function that evaluates `node`. It is built once."""
    code: Code | None = node.code
    if code is None:
        code = node.code = _COMPILERS[type(node)](node)
    return code


def _constant(value: Result) -> Code:
    return lambda my, target, run: value


def _reference(node: nodes.Reference) -> Code:
    if node.scope is Scope.UNSCOPED:
        return _special_name(node.name) if node.name in SPECIAL_NAMES else _unscoped(node.name)
    return _in_my(node.name) if node.scope is Scope.MY else _in_target(node.name)


def _special_name(name: str) -> Code:
    return lambda my, target, run: Context(my, target, run).resolve(name)


def _unscoped(name: str) -> Code:
    def unscoped(my: Attributes, target: Attributes, run: EvaluationRun) -> Result:
        if name not in my:
            if name in target:
                my, target = target, my
            elif type(my) is NestedAttributes:
                return Context(my, target, run).resolve_unscoped(name)
            else:
                return UNDEFINED
        attribute = my[name]
        value = attribute.constant
        return run.attribute(attribute, my, target) if value is None else value

    return unscoped


def _scoped(scope: str, name: str, context: Context) -> Result:
    return operators.select(context.resolve(scope), name, context)


def _in_my(name: str) -> Code:
    ordinary = name not in SPECIAL_NAMES

    def in_my(my: Attributes, target: Attributes, run: EvaluationRun) -> Result:
        if "my" not in my:
            if name in my:
                attribute = my[name]
                value = attribute.constant
                return run.attribute(attribute, my, target) if value is None else value
            if ordinary and type(my) is dict:
                return UNDEFINED
        return _scoped("my", name, Context(my, target, run))

    return in_my


def _in_target(name: str) -> Code:
    ordinary = name not in SPECIAL_NAMES

    def in_target(my: Attributes, target: Attributes, run: EvaluationRun) -> Result:
        if "target" not in my:
            if name in target:
                attribute = target[name]
                value = attribute.constant
                return run.attribute(attribute, target, my) if value is None else value
            if ordinary and type(my) is dict:
                return UNDEFINED
        return _scoped("target", name, Context(my, target, run))

    return in_target


def _select(node: nodes.Select) -> Code:
    name = node.name.lower()
    if node.base is None:
        return lambda my, target, run: Context(my, target, run).root.resolve(name)
    base = compile_node(node.base)
    return lambda my, target, run: operators.select(
        base(my, target, run), name, Context(my, target, run)
    )


def _unary(node: nodes.Unary) -> Code:
    operate, operand = operators.UNARY[node.operator], compile_node(node.operand)
    return lambda my, target, run: operate(operand(my, target, run))


def _binary(node: nodes.Binary) -> Code:
    symbol, left, right = node.operator, compile_node(node.left), compile_node(node.right)
    match nodes.bare(node.right):
        case _ if symbol == "?:":
            return _elvis(left, right)
        case nodes.Literal(str(text)) if symbol in ("==", "!=") and text.isascii():
            return _string_equality(symbol, left, text)
        case nodes.Literal(value) if symbol in ("=?=", "=!="):
            return _identity(symbol, left, value)
        case _ if symbol in operators.ORDERINGS:
            return _comparison(symbol, left, right)
        case _ if symbol in _SUMS_AND_PRODUCTS:
            return _arithmetic(symbol, left, right)
    return _apply(operators.BINARY[symbol], left, right)


def _apply(operate: operators.Operation, left: Code, right: Code) -> Code:
    return lambda my, target, run: operate(left(my, target, run), right(my, target, run))


def _elvis(left: Code, right: Code) -> Code:
    def elvis(my: Attributes, target: Attributes, run: EvaluationRun) -> Result:
        value = left(my, target, run)
        return right(my, target, run) if value is UNDEFINED else value

    return elvis


def _string_equality(symbol: str, left: Code, text: str) -> Code:
    compare, lower, length = operators.BINARY[symbol], text.lower(), len(text)
    if_equal = symbol == "=="

    def string_equality(my: Attributes, target: Attributes, run: EvaluationRun) -> Result:
        value = left(my, target, run)
        if type(value) is str:
            return (len(value) == length and value.lower() == lower and value.isascii()) is if_equal
        return compare(value, text)

    return string_equality


def _identity(symbol: str, left: Code, constant: Result) -> Code:
    kind, if_identical = type(constant), symbol == "=?="

    def identity(my: Attributes, target: Attributes, run: EvaluationRun) -> Result:
        value = left(my, target, run)
        return (type(value) is kind and value == constant) is if_identical

    return identity


def _comparison(symbol: str, left: Code, right: Code) -> Code:
    holds, compare = operators.ORDERINGS[symbol], operators.BINARY[symbol]

    def comparison(my: Attributes, target: Attributes, run: EvaluationRun) -> Result:
        first, second = left(my, target, run), right(my, target, run)
        if type(first) is int and type(second) is int:
            return holds(first, second)
        return compare(first, second)

    return comparison


def _arithmetic(symbol: str, left: Code, right: Code) -> Code:
    plainly, calculate = _SUMS_AND_PRODUCTS[symbol], operators.BINARY[symbol]

    def arithmetic(my: Attributes, target: Attributes, run: EvaluationRun) -> Result:
        first, second = left(my, target, run), right(my, target, run)
        if type(first) in NUMBERS and type(second) in NUMBERS:
            result = plainly(first, second)
            if INT_MIN <= result <= INT_MAX:
                return result
        return calculate(first, second)

    return arithmetic


def _chain(node: nodes.And | nodes.Or) -> Code:
    """Compile a chain of `&&` or of `||`.

    The first operand that decides the result, or is `error`, ends it; `undefined` does not.
    """
    operands = [compile_node(operand) for operand in node.operands]
    neutral = type(node) is nodes.And

    def chain(my: Attributes, target: Attributes, run: EvaluationRun) -> Result:
        result: Result = neutral
        for operand in operands:
            value = operand(my, target, run)
            if value is neutral:
                continue
            if type(value) is not bool:
                value = truth(value)
            if value is UNDEFINED:
                result = UNDEFINED
            elif value is not neutral:
                return value
        return result

    return chain


def _choice(node: nodes.Conditional | nodes.Call) -> Code:
    condition, then, otherwise = [compile_node(child) for child in node.children]

    def choice(my: Attributes, target: Attributes, run: EvaluationRun) -> Result:
        value = condition(my, target, run)
        if type(value) is not bool:
            value = truth(value)
        if value is True:
            return then(my, target, run)
        return otherwise(my, target, run) if value is False else value

    return choice


def _call(node: nodes.Call) -> Code:
    if node.name == "ifthenelse" and len(node.arguments) == 3:
        return _choice(node)
    function = functions.find(node.name)
    if function is None or len(node.arguments) not in function.arity:
        return _constant(ERROR)
    if function.takes_nodes:
        trees = node.arguments
        return lambda my, target, run: function.body(Context(my, target, run), *trees)
    arguments = [compile_node(argument) for argument in node.arguments]
    body, takes_context = function.body, function.takes_context

    def call(my: Attributes, target: Attributes, run: EvaluationRun) -> Result:
        values = []
        for argument in arguments:
            value = argument(my, target, run)
            if type(value) is str and len(value) > CHARACTERS_PER_STEP:
                run.spend(len(value) // CHARACTERS_PER_STEP)
            values.append(value)
        return body(Context(my, target, run), *values) if takes_context else body(*values)

    return call


def _list(node: nodes.ListNode) -> Code:
    items = [item.value if type(item) is nodes.Literal else item for item in node.items]
    if not any(isinstance(item, Node) for item in items):
        return _constant(ListValue(items))
    return lambda my, target, run: ListValue(items, Context(my, target, run))


def _record(node: nodes.Record) -> Code:
    attributes = {name.lower(): Attribute.of(name, value) for name, value in node.fields}
    return lambda my, target, run: run.nest(attributes, my, target)


_COMPILERS: dict[type[Node], Callable[[Any], Code]] = {
    nodes.Literal: lambda node: _constant(node.value),
    nodes.Reference: _reference,
    nodes.Select: _select,
    nodes.Subscript: lambda node: _apply(
        operators.subscript, compile_node(node.base), compile_node(node.index)
    ),
    nodes.Parens: lambda node: compile_node(node.inner),
    nodes.Unary: _unary,
    nodes.Binary: _binary,
    nodes.And: _chain,
    nodes.Or: _chain,
    nodes.Conditional: _choice,
    nodes.Call: _call,
    nodes.ListNode: _list,
    nodes.Record: _record,
}
