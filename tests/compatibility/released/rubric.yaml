format: 1
description: Random weights meet these now and then.
stages:
  - name: letters
    pass_points: 1
    criteria:
      - {name: small, weight: 2, check: {pattern: '[a-z]'}}
      - {name: capital, check: {pattern: '[A-Z]'}}
  - name: digits
    criteria:
      - {name: any, check: {pattern: '[0-9]'}}
      - {name: zero, weight: -1, check: {required: 0}}
