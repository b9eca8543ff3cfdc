from django.db import migrations

import pickwise.fields


class Migration(migrations.Migration):
    dependencies = [
        ("pools", "0002_texts_and_tables"),
    ]

    operations = [
        migrations.AlterField(
            model_name="sample",
            name="metadata",
            field=pickwise.fields.OrderedJSONField(default=dict),
        ),
    ]
