"""The exports of hosted bots. Each reader describes a `Bot`, and `rows` makes records of that."""
