from django.apps import AppConfig

from pickwise import converters


class WebConfig(AppConfig):
    name = "pickwise.web"

    def ready(self) -> None:
        converters.register()
