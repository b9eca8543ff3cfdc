from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("pools", "0006_evidence")]

    operations = [migrations.AddField("labelclass", "added_by_hand", models.BooleanField(default=False))]
