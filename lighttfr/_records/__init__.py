"""Files to payloads and back. Nothing here knows what a payload holds.

Both ways:

    framing, compression      the bytes of a record and of a compressed stream
    names, urls, stores       what files are called, what a name stands for, and fsspec's file systems
    system, forks             what differs between operating systems, and between processes
    amounts                   checking the options that are numbers

Out:

    buffer → sink → outputs   accept records, frame and compress them, write them; `worker` shields that from signals
    deflating                 compress into one member, on one thread or several
    targets, uploads          from a name to an output; the outputs in a store
    opening                   open a sink, and in mode "a" mend the file's tail
    rolling, shard_folder     spread records over shards

In:

    sources → files → window → scan   from a name to files, to their bytes, to checked payloads
    pacing                            how much is read at a time
    downloads, background             files in a store: ranges, retries, reading ahead
    prefetch, joining                 the next files on threads; small files as one block
    salvage, torn                     damage, and what a crash leaves
    parts, index, random_access       read a share of a source, or any one record
    skimming                          read the headers of large records now, and their payloads later
    following                         read what is still being written
"""
