"""Every setting that a cycle acts on, as frozen values. The parsers in `config` make them."""
