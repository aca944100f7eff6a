"""The thesis's obfuscations and other published defences. Each proposes edits; `spending` makes them."""
