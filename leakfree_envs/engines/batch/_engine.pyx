# cython: language_level=3
# distutils: language = c++
"""Binds the solver, and owns the memory of its worlds. See _engine.pyi."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc


cdef extern from "leakfree_envs/engines/batch/solver/table.h" namespace "batch" nogil:
    const BatchEngine ENGINE

    ctypedef struct Width:
        const char* name
        int lanes
        void rotations(const float* angles, float* sines, float* cosines) noexcept

    const Width* const* usable_widths()
    const Width& chosen_width()
    void choose_width(const Width&)


cdef const BatchEngine* get_engine() noexcept nogil:
    return &ENGINE


cdef void* with_room_for(void* pointers, Py_ssize_t count) except NULL:
    pointers = PyMem_Realloc(pointers, count * sizeof(void*))
    if pointers == NULL:
        raise MemoryError(f"no memory for a batch of {count}")
    return pointers


@cython.final
cdef class Storage:
    def resize(self, int worlds, int threads):
        if worlds < 0 or threads < 0:
            raise ValueError(f"cannot store {worlds} worlds for {threads} threads")
        self.shrink(worlds, threads)
        self.worlds = <BatchWorld**>with_room_for(self.worlds, worlds)
        self.scratches = <BatchScratch**>with_room_for(self.scratches, threads)
        while self.world_count < worlds:
            self.worlds[self.world_count] = ENGINE.create_world()
            if self.worlds[self.world_count] == NULL:
                raise MemoryError(f"no memory for {worlds} worlds")
            self.world_count += 1
        while self.scratch_count < threads:
            self.scratches[self.scratch_count] = ENGINE.create_scratch()
            if self.scratches[self.scratch_count] == NULL:
                raise MemoryError(f"no memory for {threads} threads")
            self.scratch_count += 1
        cdef BatchSettings idle = BatchSettings(BatchVec(0, 0), 1, 0, 0)
        for i in range(worlds):
            ENGINE.clear(self.worlds[i], &idle)

    cdef void shrink(self, int worlds, int threads) noexcept:
        while self.world_count > worlds:
            self.world_count -= 1
            ENGINE.destroy_world(self.worlds[self.world_count])
        while self.scratch_count > threads:
            self.scratch_count -= 1
            ENGINE.destroy_scratch(self.scratches[self.scratch_count])

    def __dealloc__(self):
        self.shrink(0, 0)
        PyMem_Free(self.worlds)
        PyMem_Free(self.scratches)


def widths():
    cdef const Width* const* usable = usable_widths()
    names = []
    while usable[len(names)] != NULL:
        names.append(usable[len(names)].name.decode())
    return names


def width():
    return chosen_width().name.decode()


def use_width(name):
    if name not in widths():
        raise ValueError(f"this CPU runs the widths {widths()}, not {name!r}")
    choose_width(usable_widths()[<int>widths().index(name)][0])


def rotations(const float[::1] angles, float[::1] sines, float[::1] cosines):
    cdef const Width* chosen = &chosen_width()
    cdef Py_ssize_t i, count = angles.shape[0]
    if count % chosen.lanes or not sines.shape[0] == cosines.shape[0] == count:
        raise ValueError(f"the three arrays need one length, a multiple of {chosen.lanes}")
    for i in range(count // chosen.lanes):
        i *= chosen.lanes
        chosen.rotations(&angles[i], &sines[i], &cosines[i])
