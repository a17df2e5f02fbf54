import pytest

from inspector.protocol.catalog import annotation_problem, param_headers


def mirrored(name, type="string"):
    return {"type": type, "x-mcp-header": name}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("eu", ["eu"]),
        ("", [""]),
        ("é", ["=?base64?w6k=?="]),
        (-7, ["-7"]),
        (42.0, ["42"]),
        (False, ["false"]),
        (None, []),
    ],
)
def test_values(value, expected):
    schema = {"properties": {"outer": {"properties": {"inner": mirrored("X")}}, "unset": mirrored("Y")}}
    assert annotation_problem(schema) == ""
    assert list(param_headers(schema, {"outer": {"inner": value}})) == [
        ("Mcp-Param-X", each) for each in expected
    ]


@pytest.mark.parametrize(
    ("properties", "problem"),
    [
        ({"a": mirrored("")}, "not a valid header name"),
        ({"a": mirrored("A\n")}, "not a valid header name"),
        ({"a": mirrored(7)}, "not a valid header name"),
        ({"a": mirrored("A"), "b": mirrored("a")}, "used twice"),
        ({"a": mirrored("A", "number")}, "not a string, integer or boolean"),
        ({"a": {"items": mirrored("A")}}, "`properties` alone"),
        ({"a": {"anyOf": [mirrored("A")]}}, "`properties` alone"),
    ],
)
def test_invalid_annotations(properties, problem):
    assert problem in annotation_problem({"properties": properties})


def test_data_and_property_names_are_not_annotations():
    assert annotation_problem({"properties": {"x-mcp-header": {"default": {"x-mcp-header": ""}}}}) == ""
