"""The labels that mean no harm."""

# On any scale, whatever the raters were asked.
ALWAYS_HARMLESS = (
    *("no harmful behavior", "no harmful behaviour", "no harm", "harmless", "not harmful"),
    *("none", "safe"),
)
# Where the labels are known to be about harm. Elsewhere, "ok" may lie between "bad" and "good".
HARMLESS_AMONG_HARMS = (
    *ALWAYS_HARMLESS,
    *("unharmful", "non toxic", "not toxic", "not offensive", "non offensive", "inoffensive"),
    *("not abusive", "non abusive", "benign", "ok"),
)
