# cython: language_level=3
"""Compiled, as a worker walks its env twice in every episode. See _walk.pyi."""

cimport cython
from libc.math cimport INFINITY

from pickle import PickleBuffer

from numpy import ndarray

from leakfree_envs.recycling.state.code import Globals
from leakfree_envs.recycling.state.kind import KINDS
from leakfree_envs.recycling.state.sorting import ATOMS, SIMPLE_CLASSES, kind_of

cdef extern from "Python.h":
    object PyObject_GenericGetDict(object, void*)

cdef enum:
    _DEEPEST = 60
    _OBJECT_BYTES = 200
    _ATOM_BYTES = 32
    _HEAVY = 40_000
    _FIELDS = 16
    _MOST_CONSTANTS = 500
    _CROWDED = 2000  # objects in an attribute of a layer, which is then a section too

DEEPEST, OBJECT_BYTES, ATOM_BYTES = _DEEPEST, _OBJECT_BYTES, _ATOM_BYTES

cdef frozenset _ATOMS = ATOMS
cdef dict _CONSTANTS = {}  # by key: the record of a library's class or a plain dtype, and itself
cdef set _SIMPLE = SIMPLE_CLASSES
cdef object _ARRAY = KINDS["Array"], _CLASS = KINDS["Class"]


class TooLarge(Exception):
    pass


class FoundSection(Exception):
    pass


class _TooCrowded(Exception):
    pass


cpdef key_of(value):
    # No object has an odd address.
    if type(value) is Globals:
        value = value.values
        return <size_t><void*>value + 1
    return <size_t><void*>value


cpdef Py_ssize_t payload_size(payload) except -1:
    data = payload[len(payload) - 1] if type(payload) is tuple and payload else payload
    if type(data) is bytes:
        return len(<bytes>data)
    return data.raw().nbytes if type(data) is PickleBuffer else 0


cpdef tuple take(kind, value):
    try:
        return kind, kind.take(value)
    except Exception as error:
        return KINDS["Refused"], (None, None, (), f"{type(value).__name__}: {error}")


cdef inline Py_ssize_t _atom_size(value) except -1:
    """0 for any other object."""
    cls = type(value)
    if cls is str or cls is bytes:
        return _ATOM_BYTES + len(value)
    return _ATOM_BYTES if value is None or cls is float or cls is int or cls in _ATOMS else 0


cdef bint _is_a_record(value) except -1:
    """A dict that is used as an object would be."""
    if type(value) is not dict or len(<dict>value) > _FIELDS:
        return False
    for name in <dict>value:
        if type(name) is not str or not name.isidentifier():
            return False
    return True


cdef class Walk:
    cdef readonly dict records, objects
    cdef object _elsewhere, _key, _take
    cdef double _size, _limit
    cdef int _depth
    cdef list _waiting

    def __init__(self, elsewhere=(), limit=INFINITY, *, key=None, take=None):
        self.records, self.objects, self._waiting = {}, {}, []
        self._elsewhere, self._limit, self._key, self._take = elsewhere, limit, key, take

    def add(self, value):
        ref = self._ref(value)
        while self._waiting:
            key, value = self._waiting.pop()
            self._record(key, value)
        return ref

    cdef _ref(self, value):
        cdef Py_ssize_t size = _atom_size(value)
        if size:
            self._size += size
            return value
        key = key_of(value) if self._key is None else self._key(value)
        if key not in self.objects and key not in self._elsewhere:
            self.objects[key] = value
            if self._depth < _DEEPEST:
                self._record(key, value)
            else:
                self._put_off(key, value)
        return (key,)

    cdef _put_off(self, key, value):
        self._waiting.append((key, value))

    cdef _record(self, key, value):
        cls = attributes = payload = None
        if self._take is None and (known := _CONSTANTS.get(key)) is not None:
            self.records[key] = (<tuple>known)[0]
            return
        if type(value) is list or type(value) is tuple:
            name, parts = "List" if type(value) is list else "Tuple", value
        elif type(value) is dict:
            name, parts = "Dict", []
            for pair in list((<dict>value).items()):
                (<list>parts).extend(pair)
        elif self._take is None and type(value) in _SIMPLE:
            name, parts, cls = "Kind", (), type(value)
            attributes = dict(PyObject_GenericGetDict(value, NULL))
        else:
            kind, (cls, attributes, parts, payload) = self._taken(value)
            name = kind.name
        self._size += _OBJECT_BYTES + (0 if payload is None else payload_size(payload))
        if self._size + _ATOM_BYTES * len(parts) > self._limit:
            raise TooLarge
        self._depth += 1
        self.records[key] = (
            name,
            None if cls is None else self._ref(cls),
            attributes and self._attribute_refs(value, attributes),
            self._part_refs(value, parts) if parts else [],
            payload,
        )
        is_constant = name == "Class" and attributes is None or name == "DataType" and type(payload) is str
        if is_constant and self._take is None and len(_CONSTANTS) < _MOST_CONSTANTS:
            _CONSTANTS[key] = self.records[key], value
        self._depth -= 1

    cdef tuple _taken(self, value):
        if self._take is not None:
            return self._take(value)
        if type(value) is ndarray and value.flags.owndata and not value.dtype.hasobject:
            return take(_ARRAY, value)
        kind = _CLASS if isinstance(value, type) else kind_of(value)
        return take(KINDS["View"] if kind is _ARRAY and self._is_view(value) else kind, value)

    cdef bint _is_view(self, array) except -1:
        """A small window on a large array that nothing else here holds is better off as a copy."""
        base = array.base
        if not isinstance(base, ndarray) or not (base.flags.forc and array.size):
            return False
        is_held = id(base) in self.objects or id(base) in self._elsewhere
        return is_held or base.nbytes <= 4 * array.nbytes + 1000

    cdef dict _attribute_refs(self, holder, dict attributes):
        return {name: self._ref(value) for name, value in attributes.items()}

    cdef list _part_refs(self, holder, parts):
        return [self._ref(part) for part in parts]


def noteworthy(dict records, frozenset kinds, dict unless):
    return [key for key, record in records.items() if (<tuple>record)[0] in kinds and key not in unless]


@cython.final
cdef class CoreWalk(Walk):
    cdef readonly list sections
    cdef dict _heavy
    cdef object _owner, _name, _value  # the attribute that was entered last
    cdef bint _in_container
    cdef Py_ssize_t _most_objects  # before the outermost attribute counts as crowded, or 0

    def __init__(self, dict heavy):
        Walk.__init__(self, set())
        self.sections, self._heavy = [], heavy

    cdef _put_off(self, key, value):
        if self._most_objects:
            raise _TooCrowded
        Walk._put_off(self, key, value)

    cdef dict _attribute_refs(self, holder, dict attributes):
        cdef bint is_code = isinstance(holder, type) or type(holder) is Globals
        # The items of a container are a part of its section, and the root's are the layers.
        if (self._in_container and not is_code) or self._depth == 1:
            return Walk._attribute_refs(self, holder, attributes)
        owner = (holder.name if type(holder) is Globals else holder.__name__) if is_code else type(holder).__name__
        return self._named_refs(owner, attributes, is_code)

    cdef dict _named_refs(self, owner, dict attributes, bint is_code):
        cdef dict refs = {}
        cdef Py_ssize_t size
        heavy = self._heavy.get(owner, ())
        for name, value in attributes.items():
            size = _atom_size(value)
            if size:
                refs[name] = value
                self._size += min(size, _OBJECT_BYTES)
            elif name not in heavy or isinstance(value, type):
                refs[name] = self._light_ref(value, owner, name, is_code)
            else:
                key = key_of(value)
                refs[name] = (key,)
                if key not in self.objects and key not in self._elsewhere:
                    self._elsewhere.add(key)
                    self.sections.append((f"{owner}.{name}", value))
        return refs

    cdef _light_ref(self, value, owner, name, bint is_code):
        """Its bytes aren't counted toward its holder's, so that the innermost is the section."""
        cdef double size = self._size, limit = self._limit
        cdef Py_ssize_t most_objects = self._most_objects, objects = len(self.objects)
        cdef bint in_container = self._in_container, is_outermost = is_code or not most_objects
        self._in_container, self._limit = False, size + _HEAVY
        self._owner, self._name, self._value = owner, name, value
        if is_outermost:
            self._most_objects = objects + _CROWDED
        try:
            ref = self._ref(value)
            if len(self.objects) > self._most_objects:
                raise _TooCrowded
        except (TooLarge, _TooCrowded) as error:
            if isinstance(error, _TooCrowded) and not is_outermost:
                raise
            self._heavy.setdefault(owner, set()).add(name)
            raise FoundSection from None
        self._size, self._limit, self._in_container = size + _OBJECT_BYTES, limit, in_container
        if is_outermost:
            self._most_objects = most_objects and most_objects + len(self.objects) - objects
        return ref

    cdef _record(self, key, value):
        if not isinstance(value, type) and type(value) is not Globals:
            return Walk._record(self, key, value)
        # Code belongs to no attribute, whichever leads to it first.
        cdef double size = self._size, limit = self._limit
        cdef Py_ssize_t most_objects = self._most_objects, objects = len(self.objects)
        cdef bint in_container = self._in_container
        self._limit, self._most_objects, self._in_container = INFINITY, 0, False
        Walk._record(self, key, value)
        self._size, self._limit, self._in_container = size, limit, in_container
        self._most_objects = most_objects and most_objects + len(self.objects) - objects

    cdef list _part_refs(self, holder, parts):
        if holder is self._value and _is_a_record(holder):  # so that a leak goes alone
            entries = self._named_refs(f"{self._owner}.{self._name}", dict(holder), False)
            return [each for entry in entries.items() for each in entry]
        cdef bint in_container = self._in_container
        self._in_container |= not (callable(holder) or type(holder) is Globals)
        refs = Walk._part_refs(self, holder, parts)
        self._in_container = in_container
        if self._size > self._limit:
            raise TooLarge
        return refs
