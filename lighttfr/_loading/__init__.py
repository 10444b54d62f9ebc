"""From files to shuffled, padded batches, and back to any place among them. `_loader` joins these.

    catalog    the files, how much each holds, and how to read a *stretch* of one
    plan       deals the stretches of an epoch to parts, to workers, and to the *lanes* that each reads side by side
    mixing     draws a *pool* of payloads from all lanes, shuffles it, and cuts it into blocks
    pool       holds those payloads, or for large ones only where they lie
    epoch      decodes those blocks into batches or examples, each with the position that follows it
    position   that position, and its form in JSON
    padding    columns of unequal rows as plain arrays with masks
    stacking   examples as such columns, for `lighttfr.torch.collate`
    advice     the warning about a TFDS folder that is read as plain files, and the error for an unknown option

A pool is emptied before the next is drawn, and its order follows from its number. So nothing in memory needs saving: a
position is where each lane stood before the pool was drawn, and how many of the pool's records have been handed out.
"""
