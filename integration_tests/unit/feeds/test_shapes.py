"""What a log remembers of the shapes that its table has had."""

from itertools import groupby

from firn.feeds.records.shapes import MAX_TURNS, ShapeSighting, ShapeSpan, TableShape, merged_spans


def remembered(history, is_whole=True):
    """Each letter is a batch, and its shape's one field. Gives the letters of the sightings that are kept, in order."""
    spans = []
    for at, field in enumerate(history):
        seen = ShapeSpan(TableShape((field,), is_whole=is_whole), (ShapeSighting(f"{at:04}", at, "1", "file"),))
        spans = merged_spans([*spans, seen], keeps_turns=True)
    return [field for _, field in sorted((each.at, span.shape.fields[0]) for span in spans for each in span.sightings)]


def test_a_shape_that_comes_back_twice_keeps_each_stay():
    assert "".join(field for field, _ in groupby(remembered("aaabbbaaacaaad"))) == "abacad"


def test_a_steady_shape_keeps_its_ends_alone():
    assert remembered("a" * 50 + "b" * 50) == list("aabb")


def test_shapes_that_alternate_take_bounded_room():
    assert len(remembered("aab" * 200)) <= 2 * MAX_TURNS + 4
    assert len(remembered("aab" * 200, is_whole=False)) == 4
