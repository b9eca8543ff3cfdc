import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("labeling", "0002_predictions_in_one_file"),
        ("pools", "0006_evidence"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ClassList",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.BigIntegerField()),
                ("pairs", models.JSONField()),
            ],
        ),
        migrations.AddField(
            model_name="event",
            name="unaided",
            field=models.BooleanField(default=False),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(
                    models.Q(via__in=["grid", "review"]) | models.Q(source="imported"), action="label", unaided=False
                ),
                fields=["pool"],
                name="events_in_bulk",
            ),
        ),
        migrations.AddField(
            model_name="classlist",
            name="pool",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="pools.pool"),
        ),
    ]
