from pickwise.jobs.registry import chore, job
from pickwise.jobs.running import Attempt
from pickwise.pools import batches, removing


@job("remove-pool", queue="files", title="Deleting a pool")
def remove_pool(attempt: Attempt, pool_id: int) -> None:
    removing.remove_rows(attempt, pool_id)


chore(batches.resume_failed)
