"""A model after its study: `validate` on new patients, and `monitor` period by period."""
