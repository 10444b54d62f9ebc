"""From payloads to what users get back.

    plan      how a stored list is to be read, given its companions and its Field
    record    follows the plan for one record. It takes every record, and defines what is right
    block     follows the plan for a whole block, vectorised, for the features that are stored alike throughout:
              `block_steps` does so for feature lists, and `regular` has the steps that both take
    decoder   sends what it can to `block` and the rest to `record`, and joins both into one `Table`
    threads   says when several blocks are decoded at once
    schema    samples the first tables to infer a schema, and widens it when a later record contradicts it
    results   shapes tables by that schema into examples, columns and batches
    layouts   a shortcut through all of that for single records that are like an earlier one

Two modules hold what these pass to each other: `types` has the type of a feature, and `table` the decoded values.
"""
