"""Protobuf's bytes as flat lists of floats, integers or byte strings, and back. Only `tensor` knows shapes and dtypes.

Its modules:

    lists            what the flat lists are, for one record and for a block
    entries          the bytes around a feature's values; with them, one record is written by joining
    encode           a block of records out, vectorised
    reference        one record in, through protobuf
    decode           a block of records in, vectorised: `spans` opens fields, `heads` parses them, `keys` orders them,
                     `values` gathers what they hold, and `steps` does all that for feature lists
    uniform          a shortcut for `decode`, where records are equal outside their values
    tabular          another, where they have the same short features in the same order
    pattern          a shortcut for `reference`, where a record has the entries of an earlier one
    varint, tensor   integers, and serialized tensors
"""
