"""The rules of the stored form, once for both directions: fields, dtypes, ragged rows and companions."""
