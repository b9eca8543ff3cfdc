from django.apps.registry import Apps
from django.db import migrations, models


def line_up(apps: Apps, editor: object) -> None:
    """Workers are stopped for a migration, so a job that is running was cut short."""
    jobs = apps.get_model("jobs", "Job").objects
    jobs.update(queue="train")
    jobs.filter(name="refresh").update(queue="rank")
    jobs.filter(name="import").update(queue="files")
    waiting = list(jobs.filter(state="queued").exclude(key="").values_list("key", flat=True))
    jobs.filter(state="running", key__in=waiting).delete()
    jobs.filter(state="running").update(state="queued", sent_at=None)


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200, unique=True)),
                ("host", models.CharField(max_length=255)),
                ("queues", models.JSONField()),
                ("device", models.CharField(blank=True, max_length=200)),
                ("started_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="queue",
            field=models.CharField(default="", max_length=10),
        ),
        migrations.AddField(
            model_name="job",
            name="setbacks",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="worker",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.RunPython(line_up, migrations.RunPython.noop),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "running")), fields=("pool_id", "queue"), name="one_running_job_a_line"
            ),
        ),
    ]
