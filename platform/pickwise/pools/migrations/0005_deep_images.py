from django.db import migrations, models

VALUES = ("low_value", "peak_value", "high_value")


class Migration(migrations.Migration):
    dependencies = [("pools", "0004_deleted_pools")]

    operations = [
        # In two steps, so that existing pools get null, and are measured.
        migrations.AddField("pool", "ranges", models.JSONField(blank=True, null=True)),
        migrations.AlterField("pool", "ranges", models.JSONField(blank=True, default=list, null=True)),
        migrations.AddField("pool", "stretch_each_image", models.BooleanField(default=False)),
        migrations.AddField("sample", "number_type", models.CharField(max_length=10, null=True)),
        *(migrations.AddField("sample", name, models.FloatField(null=True)) for name in VALUES),
        *(
            migrations.AddIndex(
                "sample",
                models.Index(
                    condition=models.Q(number_type__isnull=False),
                    fields=["pool", "number_type", name],
                    name=f"deep_images_by_{name}",
                ),
            )
            for name in ("digest", *VALUES)
        ),
    ]
