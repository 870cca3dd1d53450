# Set the repository variable CRUCIBLE_ARCHIVE to the URL of the linux_amd64 release archive that your daemon runs.
name: crucible
on: [push, pull_request]
permissions:
  contents: read
jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - env:
          ARCHIVE: ${{ vars.CRUCIBLE_ARCHIVE }}
        run: |
          curl -fsSL "${ARCHIVE:?set the repository variable CRUCIBLE_ARCHIVE}" | tar -xz -C "$RUNNER_TEMP" crucible
          "$RUNNER_TEMP/crucible" validate
