"""Files to payloads and back. Nothing here knows what a payload holds.

Both ways   framing, compression     the bytes of a record and of a compressed stream
            names, system, forks     what files are called, and what differs between systems and processes
Out         buffer → sink → outputs  accept records, frame and compress them, write them; `worker` shields that
            append, rolling          continue a file; spread records over shards
In          sources → files → window → scan   from a name to files, to their bytes, to checked payloads
            salvage, torn, versions  damage, what a crash leaves, and files that change
            parts, index, random_access, following   read a share, any record, or what is still being written
"""
