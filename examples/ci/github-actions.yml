# Copy to .github/workflows/gpu.yml. The runner needs a GPU, and cudawatch on its PATH.
name: GPU tests
on: [push, pull_request]

permissions:
  actions: read # upload-sarif needs it in a private repository
  contents: read
  security-events: write

jobs:
  test:
    runs-on: self-hosted
    env:
      # For the whole job, so that the reports judge as the run did.
      CUDAWATCH_FAIL_ON: error,capacity
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build build
      - name: Test
        run: cudawatch run -- ctest --test-dir build --output-on-failure
      - name: Report
        id: report
        if: ${{ !cancelled() }}
        run: |
          cudawatch report --format github
          cudawatch report --format markdown >> "$GITHUB_STEP_SUMMARY"
          cudawatch report --format sarif > cudawatch-report/report.sarif
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: cudawatch
          path: cudawatch-report/report.*
      # Remove this step if the repository has no code scanning.
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && steps.report.outcome == 'success' }}
        with:
          sarif_file: cudawatch-report/report.sarif
