"""How large a spec may be. Each limit is far above real use."""

FILE_BYTES = 1_000_000
TOKENS = 100_000  # names, numbers, strings, symbols, comments and line ends
BRACKET_DEPTH = 40
BODY_DEPTH = 16  # Python refuses more than 20 nested loops
EXPRESSION_DEPTH = 100  # a sum of n terms is n deep
NAME_LENGTH = 200
NUMBER_LENGTH = 100
INTEGER = 2**64 - 1
STRING_LENGTH = 10_000
ERRORS = 25  # syntax errors reported for one file
