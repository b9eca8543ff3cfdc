from django.apps import AppConfig


class ExchangeConfig(AppConfig):
    name = "pickwise.exchange"

    def ready(self) -> None:
        from pickwise.exchange.reports import forget_sample
        from pickwise.pools.signals import sample_erased

        sample_erased.connect(forget_sample)
