from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("pools", "0005_deep_images"),
    ]

    operations = [
        migrations.AddField(
            model_name="pool",
            name="class_list_checksum",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="pool",
            name="guesses_shared_through",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="sample",
            name="model_confidence",
            field=models.FloatField(null=True),
        ),
    ]
