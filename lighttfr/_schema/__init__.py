"""The rules of the stored form, stated once for `_write` and `_read`. Nothing here keeps state.

field       `Field`: what a user declares about a feature, and how shapes are checked against it
dtypes      which dtypes can be stored, in which kind of list, and how they are promoted and cast
ragged      `Ragged`: rows of unequal length
values      any Python object as a `Value`, which is a dtype name and an array
integers    the check that making such an array has not rounded an integer
numbers     arrays as float or int64 lists and back, with the split of a float64
companions  the extra features that carry a shape, a dtype or the last bits of a float64
"""
