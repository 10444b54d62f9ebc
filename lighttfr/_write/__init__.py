"""From what users hand us to payloads.

    encoder  `Encoder`, the one object that the public classes use; it joins the modules below
    inputs   examples and columns of any type, as names and `Value`s
    plan     how each feature is stored: its dtype, its encoding and its kind of list, which may never change
    lists    a value or a column, stored by its plan, as flat lists and companions
    record   one example as a payload; `Writer.write` and `encode` go this way
    doubles  the short float64 values of one example, which `record` packs together
    block    many rows at once, vectorised; `save` and `write_batch` go this way

`record` defines what is right. `block` gives the same bytes, and hands back whatever is large, irregular or refused.
"""
