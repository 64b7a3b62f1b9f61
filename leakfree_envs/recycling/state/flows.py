"""What a function stores, calls, tests and returns, read from its bytecode.

A script's functions reach a worker without their source. The reading follows the stack by its
depth and by families of instructions, so that it holds for every version of Python.
"""

import dataclasses
import dis
import functools
import sys
from types import CodeType
from typing import Any, NamedTuple


@dataclasses.dataclass(eq=False)
class Expression:
    """`form` is one of: global, local, module, constant, attribute, item, call, group, computed.

    `of` holds an attribute's or item's owner, a call's function and then its arguments, or the
    members of a group: a container, or the alternatives of a choice.
    """

    form: str
    name: Any = None
    of: list["Expression"] = dataclasses.field(default_factory=list)


class Store(NamedTuple):
    """Of a value in a variable, or in a container that the variable holds."""

    target: Expression
    value: Expression
    offset: int
    key: Expression | None = None  # under which it is put there, unless that is a constant string


class Guard(NamedTuple):
    """A condition, and the offsets of the code that depends on it."""

    condition: Expression
    body: range


@dataclasses.dataclass
class Flows:
    stores: list[Store] = dataclasses.field(default_factory=list)
    calls: list[tuple[Expression, int]] = dataclasses.field(default_factory=list)
    commands: list[Expression] = dataclasses.field(default_factory=list)  # with the result unused
    equated: list[Expression] = dataclasses.field(default_factory=list)
    guards: list[Guard] = dataclasses.field(default_factory=list)
    returns: list[Expression] = dataclasses.field(default_factory=list)


_NULL, _OTHER = Expression("null"), Expression("computed")
_ADDING_METHODS = ("append", "appendleft", "add", "extend", "insert", "update", "setdefault", "put")
_ADDING = ("LIST_APPEND", "SET_ADD", "MAP_ADD", "LIST_EXTEND", "SET_UPDATE", "DICT_UPDATE")
_GROUPING = ("BUILD_LIST", "BUILD_TUPLE", "BUILD_SET", "BUILD_MAP", "BUILD_CONST_KEY_MAP")
_LEAVING = ("RETURN_", "RAISE_", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_ABSOLUTE")
_ROTATIONS = {"ROT_TWO": 2, "ROT_THREE": 3, "ROT_FOUR": 4}


@functools.lru_cache(5000)
def flows_of(code: CodeType) -> Flows:
    """With those of the comprehensions and functions inside it."""
    return _Reader(code).flows


class _Reader:
    def __init__(self, code: CodeType) -> None:
        self.flows = Flows()
        self._stack: list[Expression] = []
        self._end = len(code.co_code)
        self._instructions = list(dis.get_instructions(code))
        arriving: dict[int, list[Expression]] = {}
        falls_through = True
        for instruction in self._instructions:
            if (other := arriving.get(instruction.offset)) is not None:
                self._stack = _joined(self._stack, other) if falls_through else other
            if instruction.opcode in (*dis.hasjrel, *dis.hasjabs):
                change = dis.stack_effect(instruction.opcode, instruction.arg, jump=True)
                there = self._stack[: len(self._stack) + change] + [_OTHER] * change
                arriving.setdefault(instruction.argval, there)
            self._read(instruction)
            falls_through = not instruction.opname.startswith(_LEAVING)

    def _pop(self, count: int = 1) -> list[Expression]:
        return [self._stack.pop() if self._stack else _OTHER for _ in range(count)][::-1]

    def _read(self, instruction: dis.Instruction) -> None:
        name, value, offset = instruction.opname, instruction.argval, instruction.offset
        argument, push = instruction.arg or 0, self._stack.append
        effect = dis.stack_effect(instruction.opcode, instruction.arg, jump=False)
        if "FAST" in name or "DEREF" in name or name == "LOAD_CLOSURE":
            names = value if isinstance(value, tuple) else [value]  # some do two things at once
            verbs = [word for word in name.split("_") if word in ("LOAD", "STORE")]
            for verb, local in zip(verbs, names, strict=False):
                self._access(verb, Expression("local", local), offset)
        elif name in ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "STORE_NAME"):
            self._stack += [_NULL] * (effect - 1)
            self._access(name.partition("_")[0], Expression("global", value), offset)
        elif name in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"):
            self._access(
                name.partition("_")[0], Expression("attribute", value, self._pop()), offset
            )
            self._stack += [_NULL] * effect
        elif name == "LOAD_SUPER_ATTR":
            push(Expression("attribute", value, [Expression("call", None, self._pop(3)[:1])]))
            self._stack += [_NULL] * (effect + 2)
        elif name in ("BINARY_SUBSCR", "STORE_SUBSCR") or instruction.argrepr == "[]":
            owner, key = self._pop(2)
            label = key.name if key.form == "constant" and isinstance(key.name, str) else None
            self._access(name.partition("_")[0], Expression("item", label, [owner]), offset, key)
        elif name in ("LOAD_CONST", "LOAD_SMALL_INT"):
            push(
                self._nested(value, offset)
                if isinstance(value, CodeType)
                else Expression("constant", value)
            )
        elif name == "IMPORT_NAME":
            is_from = self._pop(2)[1].name is not None
            push(Expression("module", value if is_from else value.partition(".")[0]))
        elif name == "IMPORT_FROM":
            push(Expression("attribute", value, self._stack[-1:] or [_OTHER]))
        elif name.startswith("CALL") and "INTRINSIC" not in name:
            has_precall = name == "CALL" and sys.version_info[:2] == (3, 11)
            self._call(self._pop(argument + 2 if has_precall else 1 - effect), offset)
        elif name in (*_GROUPING, "MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE"):
            push(Expression("group", None, self._pop(1 - effect)))
        elif name in _ADDING:
            added = self._pop(-effect)
            if len(self._stack) >= argument and self._stack[-argument].form == "group":
                self._stack[-argument].of += added
        elif name == "FOR_ITER":
            push(Expression("item", None, self._stack[-1:] or [_OTHER]))
        elif name in ("UNPACK_SEQUENCE", "UNPACK_EX"):
            (whole,) = self._pop()
            is_literal = whole.form == "group" and len(whole.of) == effect + 1
            items = whole.of if is_literal else [Expression("item", None, [whole])] * (effect + 1)
            self._stack += items[::-1]
        elif name in ("RETURN_VALUE", "YIELD_VALUE"):
            self.flows.returns += self._pop()
            self._stack += [_OTHER] * (effect + 1)
        elif name.startswith("POP_JUMP"):
            self.flows.guards.append(Guard(self._pop()[0], self._body(offset, value)))
        else:
            self._shuffle(name, argument, effect, instruction.argrepr)

    def _shuffle(self, name: str, argument: int, effect: int, text: str) -> None:
        if name in ("COPY", "DUP_TOP", "DUP_TOP_TWO"):
            reached = self._pop(argument or effect)
            self._stack += reached + reached[:effect]
        elif name == "SWAP":
            first, *middle, last = self._pop(argument)
            self._stack += [last, *middle, first]
        elif name in _ROTATIONS:
            *below, top = self._pop(_ROTATIONS[name])
            self._stack += [top, *below]
        elif name == "POP_TOP":
            self.flows.commands += [each for each in self._pop() if each.form == "call"]
        elif name.startswith(("BINARY_", "INPLACE_", "BUILD_", "FORMAT_")) or name.endswith("_OP"):
            operands = self._pop(1 - effect)
            if name == "CONTAINS_OP" or "==" in text or "!=" in text:
                self.flows.equated += operands
            joins_lists = text.startswith("+") or name.endswith("_ADD")
            is_group = joins_lists and any(each.form == "group" for each in operands)
            self._stack.append(Expression("group" if is_group else "computed", None, operands))
        elif name != "PRECALL":
            self._pop(-effect)
            self._stack += [_NULL if name == "PUSH_NULL" else _OTHER] * effect

    def _access(
        self, verb: str, target: Expression, offset: int, key: Expression | None = None
    ) -> None:
        if verb == "STORE":
            self._store(target, self._pop()[0], offset, key)
        else:
            self._stack.append(target)

    def _store(
        self, target: Expression, value: Expression, offset: int, key: Expression | None = None
    ) -> None:
        while target.form == "item" and target.name is None:
            target, value = target.of[0], Expression("group", None, [value])
        self.flows.stores.append(Store(target, value, offset, key))

    def _call(self, operands: list[Expression], offset: int) -> None:
        function, *arguments = [each for each in operands if each is not _NULL] or [_OTHER]
        if function.form == "group":  # a comprehension, before Python 3.12
            for iterable in arguments:
                self._store(Expression("local", ".0"), iterable, offset)
            self._stack.append(function)
            return
        call = Expression("call", None, [function, *arguments])
        self.flows.calls.append((call, offset))
        if function.form == "attribute" and function.name in _ADDING_METHODS:
            self._store(function.of[0], Expression("group", None, arguments), offset)
        self._stack.append(call)

    def _nested(self, code: CodeType, offset: int) -> Expression:
        inner = flows_of(code)
        self.flows.stores += [store._replace(offset=offset) for store in inner.stores]
        self.flows.calls += [(call, offset) for call, _ in inner.calls]
        self.flows.equated += inner.equated
        return Expression("group", None, list(inner.returns))

    def _body(self, start: int, target: int) -> range:
        """What a jump skips, with the `else`. If that returns, all that follows too."""
        skipped = [each for each in self._instructions if start < each.offset < target]
        last = skipped[-1] if skipped else None
        if last is not None and last.opname.startswith("RETURN"):
            return range(start, self._end)
        has_else = last is not None and last.opname == "JUMP_FORWARD"
        return range(start, last.argval if last and has_else else target)


def _joined(one: list[Expression], other: list[Expression]) -> list[Expression]:
    if len(one) != len(other):
        return other
    pairs = zip(one, other, strict=True)
    return [a if a is b else Expression("group", None, [a, b]) for a, b in pairs]
