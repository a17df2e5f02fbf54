"""JSON Schemas: checking values, making examples, and the fields of a form."""
