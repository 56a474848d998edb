"""A help desk on Django. Each ticket gets a category, and the model learns from corrections.

Run it with: createdb helpdesk && python helpdesk.py
"""

from typing import Any

import django
from django.conf import settings
from django.db import connection, models

# A project has these in its settings.py. PGHOST and the like choose the server.
settings.configure(
    INSTALLED_APPS=[__name__],
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "helpdesk"}},
)
django.setup()


class Category(models.Model):
    name = models.TextField(unique=True)

    class Meta:
        db_table = "category"


class Ticket(models.Model):
    body = models.TextField()
    category = models.ForeignKey(Category, models.SET_NULL, null=True, blank=True)

    class Meta:
        db_table = "ticket"

    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        # Otherwise the next save() would write an outdated category, as if a person had chosen it.
        self.refresh_from_db(fields=["category"])


ANSWERED = {
    "billing": [
        "I was charged twice for my order",
        "Please refund the payment",
        "The invoice shows the wrong amount",
        "My card was charged but there is no invoice",
        "When will the refund reach my card?",
    ],
    "delivery": [
        "My parcel has not arrived",
        "The courier left the parcel in the rain",
        "Tracking says delivered, but nothing arrived",
        "Can the courier come on Saturday?",
        "The parcel is late and tracking is stuck",
    ],
    "account": [
        "I forgot my password",
        "I cannot log in to my account",
        "The link to reset the password has expired",
        "Please close my account",
        "Change the email address that I log in with",
    ],
}


def set_up() -> None:
    """What a project does in its migrations, the last two calls with RunSQL."""
    with connection.schema_editor() as schema:
        schema.execute("CREATE EXTENSION mlcseq")
        schema.create_model(Category)
        schema.create_model(Ticket)
    for name, bodies in ANSWERED.items():
        category = Category.objects.create(name=name)
        Ticket.objects.bulk_create(Ticket(body=body, category=category) for body in bodies)

    with connection.cursor() as sql:
        sql.execute("SELECT mlc_train('desk', 'SELECT body, category_id FROM ticket')")
        sql.execute("""SELECT mlc_auto_tag('ticket', 'body', 'category_id', 'desk',
                                           '{"learn": true}')""")


def show(ticket: Ticket) -> None:
    print(f"{ticket.body}: {ticket.category.name if ticket.category else 'unsorted'}")


def main() -> None:
    set_up()
    show(Ticket.objects.create(body="Where is my parcel?"))
    show(Ticket.objects.create(body="Zebras yodel"))

    # An agent moves a ticket to a new category, and the next such ticket follows it.
    ticket = Ticket.objects.create(body="The kettle in my parcel is broken")
    show(ticket)
    ticket.category = Category.objects.create(name="repairs")
    ticket.save()
    show(Ticket.objects.create(body="My kettle is broken"))

    # The agent's answer outlasts an edit.
    ticket.body = "The kettle is broken, so please refund the payment"
    ticket.save()
    show(ticket)


if __name__ == "__main__":
    main()
