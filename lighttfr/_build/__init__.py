"""`build`: a user's function over many items, in a pool of processes, into a set of shards.

run       the public function, which joins the rest
items     counting the items, calling the function on one, and naming it in an error
encoding  examples to payloads, with the same bytes in whichever process
pool      handing items to the workers, and putting their results back in order
worker    what runs in a worker process
drafts    cutting the results into shards
folder    the hidden folder that holds those until all are whole, and what a resumed run needs
progress  the bar on a terminal

Only `run` is imported with the package, and it imports the others when it is called.
"""
