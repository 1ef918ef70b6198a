"""Pure decisions: state, settings and `now` go in; decisions with reasons come out."""
