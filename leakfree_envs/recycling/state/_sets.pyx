# cython: language_level=3
"""See _sets.pyi."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject
from libc.string cimport memset

from array import array

cdef extern from "Python.h":
    ctypedef struct setentry:
        PyObject* key
        Py_ssize_t hash
    ctypedef struct PySetObject:
        Py_ssize_t fill, used, mask, finger
        setentry* table
        setentry* smalltable
    enum: PySet_MINSIZE

cdef enum:
    _REMOVED = -1  # the hash in a slot whose item has gone

cdef set _emptied = {0}
_emptied.remove(0)
cdef PyObject* _TOMBSTONE = (<PySetObject*><PyObject*>_emptied).table[0].key


cdef PySetObject* _as_set(value) except NULL:
    if not isinstance(value, (set, frozenset)):
        raise TypeError("not a set")
    return <PySetObject*><PyObject*>value


def table_of(value):
    cdef PySetObject* it = _as_set(value)
    cdef list numbers = [it.mask, it.finger]
    cdef Py_ssize_t slot
    for slot in range(it.mask + 1):
        if it.table[slot].key != NULL:
            numbers.append(slot)
            numbers.append(it.table[slot].hash)
    return array("q", numbers).tobytes()


def arrange(value, list items, bytes saved):
    cdef PySetObject* it = _as_set(value)
    mask, finger, *entries = array("q", saved)
    slots, hashes = entries[::2], entries[1::2]
    if [hash(item) for item in items] != [each for each in hashes if each != _REMOVED]:
        return
    if it.used != len(items):
        return
    cdef setentry* table = it.smalltable
    cdef size_t size = (mask + 1) * sizeof(setentry)
    if mask >= PySet_MINSIZE:
        table = <setentry*>PyMem_Malloc(size)
        if table == NULL:
            raise MemoryError
    cdef Py_ssize_t slot, index = 0
    for slot in range(it.mask + 1):
        if it.table[slot].key != NULL and it.table[slot].hash != _REMOVED:
            Py_DECREF(<object>it.table[slot].key)  # `items` keeps it alive
    if it.table != it.smalltable:
        PyMem_Free(it.table)
    memset(table, 0, size)
    it.table, it.mask, it.finger, it.fill = table, mask, finger, len(slots)
    for position in range(len(slots)):
        slot = slots[position]
        table[slot].hash = hashes[position]
        if table[slot].hash == _REMOVED:
            table[slot].key = _TOMBSTONE
        else:
            Py_INCREF(items[index])
            table[slot].key = <PyObject*>items[index]
            index += 1
