# `$$` leaves a variable to the agent's shell. Give the queues the names of your own.
steps:
  - label: "Compare with the base"
    if: build.pull_request.id != null
    agents:
      queue: build
    timeout_in_minutes: 60
    command: |
      git fetch origin "$$BUILDKITE_PULL_REQUEST_BASE_BRANCH"
      status=0
      scripts/presubmit.sh --base FETCH_HEAD || status=$$?
      buildkite-agent annotate --context benchmarks <build/presubmit/reports/comparison.md || true
      exit "$$status"
    artifact_paths: build/presubmit/reports/*

  # The tree is all that passes from the agent that builds to the agent with the phone.
  - label: "Build the suite"
    key: suite
    agents:
      queue: build
    timeout_in_minutes: 60
    command: |
      scripts/build.sh
      tar -czf benchmark-suites.tgz -C build benchmark_suites
    artifact_paths: benchmark-suites.tgz

  # This agent sets the three variables to its folders of Android tools; see docs/devices.md.
  - label: "Run on a phone"
    depends_on: suite
    agents:
      queue: android
    timeout_in_minutes: 120
    command: |
      buildkite-agent artifact download benchmark-suites.tgz .
      rm -rf build-phone
      mkdir build-phone
      tar -xzf benchmark-suites.tgz -C build-phone
      scripts/venv.sh python build_tools/benchmarks/run_benchmarks_on_android.py \
        --normal_benchmark_tool_dir="$$ANDROID_TOOLS" \
        --traced_benchmark_tool_dir="$$ANDROID_TRACED_TOOLS" \
        --trace_capture_tool="$$TRACY_CAPTURE" \
        --capture_tarball=build-phone/traces.tgz \
        --pin-cpu-freq --pin-gpu-freq --keep_going \
        -o build-phone/results.json build-phone
    artifact_paths:
      - build-phone/results.json
      - build-phone/traces.tgz
