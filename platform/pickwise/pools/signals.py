from django.dispatch import Signal

# Sent inside the transaction that deletes a sample, with `pool` and `sample`, for apps that hold its key.
sample_erased = Signal()
