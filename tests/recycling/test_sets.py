"""A set that was rebuilt goes on in the same order as the one that it was taken from."""

import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from leakfree_envs.recycling.state._walk import Walk
from leakfree_envs.recycling.state.assembly import Assembly

items = st.integers(-2, 300) | st.tuples(st.integers(0, 9), st.integers(0, 9)) | st.text("ab")
changes = st.lists(
    st.tuples(st.sampled_from(["update", "difference_update"]), st.lists(items, max_size=40))
    | st.just(("pop",))
)


def rebuilt(value):
    walk = Walk()
    ref = walk.add(value)
    return Assembly(walk.records, {}).build(ref)


def change(value, verb, *arguments):
    return (value or arguments) and getattr(value, verb)(*arguments)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(changes, changes)
def test_generated_histories(before, after):
    original = set()
    for each in before:
        change(original, *each)
    frozen, copy = frozenset(original), rebuilt(original)
    assert list(rebuilt(frozen)) == list(frozen)
    for each in after:
        assert change(copy, *each) == change(original, *each)
        assert list(copy) == list(original)
    assert copy == original == set(copy)


def test_items_whose_hashes_differ_are_still_found():
    class Thing:
        pass

    things = [Thing() for _ in range(20)]
    walk = Walk()
    ref = walk.add([things, set(things)])
    listed, held = Assembly(walk.records, {id(Thing): Thing}).build(ref)
    assert all(each in held for each in listed)
    assert held.isdisjoint(things)


def test_no_reference_is_gained_or_lost():
    item = 10**30
    original = {item, *range(50)}
    before = sys.getrefcount(item)
    for _ in range(10):
        rebuilt(original)
    assert sys.getrefcount(item) == before
