from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("learning", "0002_tuning"),
    ]

    operations = [
        migrations.AddField(
            model_name="certification",
            name="classes",
            field=models.JSONField(default=list),
        ),
    ]
