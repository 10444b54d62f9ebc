"""Files to payloads and back. Nothing here knows what a payload holds.

Both ways:

    framing, compression      the bytes of a record and of a compressed stream
    names, urls, stores       what files are called, what a name stands for, and fsspec's file systems
    system, forks             what differs between operating systems, and between processes

Out:

    buffer → sink → outputs   accept records, frame and compress them, write them; `worker` shields that from signals
    targets, uploads          from a name to an output; the outputs in a store
    append, rolling           continue a file; spread records over shards

In:

    sources → files → window → scan   from a name to files, to their bytes, to checked payloads
    downloads, background             files in a store: ranges, retries, reading ahead
    salvage, torn, versions           damage, what a crash leaves, and files that change
    parts, index, random_access       read a share of a source, or any one record
    following, tail                   read what is still being written
"""
