name: truetick
description: Fail a pull request that makes a model slower, and keep a history of the default branch.
branding:
  icon: clock
  color: blue

inputs:
  file:
    description: The suite.
    default: truetick.toml
  extras:
    description: The extras of truetick to install, with commas between them, such as onnxruntime,openvino.
    default: ""
  against:
    description: The revision to compare with. By default, the event decides.
    default: ""
  only:
    description: Run only the entries with these names, one a line.
    default: ""
  total-time:
    description: The time budget for the whole suite, such as 15m.
    default: ""
  strict:
    description: Also fail if an entry is undecided or skipped.
    default: "false"
  comment:
    description: Keep one comment on the pull request up to date.
    default: "true"
  name:
    description: Gives each job of a matrix a comment of its own.
    default: ""
  history-branch:
    description: The branch on which the default branch's results are recorded. Leave it empty to record nothing.
    default: truetick-history
  token:
    description: The token that writes the comment.
    default: ${{ github.token }}

outputs:
  outcome:
    description: The worst of the entries' outcomes, such as passed, undecided or regressed.
    value: ${{ steps.check.outputs.outcome }}
  results:
    description: A folder with result.json, report.html, junit.xml, bencher.json and github-benchmark.json.
    value: ${{ steps.check.outputs.results }}

# Inputs reach the shell only as quoted variables, and never as part of a script.
runs:
  using: composite
  steps:
    - name: Install truetick
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"

    - name: Cache environments
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/truetick-cache/environments
        key: truetick-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-${{ hashFiles(inputs.file, '**/requirements*.txt', '**/pyproject.toml') }}
        restore-keys: truetick-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-

    - name: Check
      id: check
      shell: bash
      env:
        TRUETICK_CACHE: ${{ runner.temp }}/truetick-cache
        TRUETICK_GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_FILE: ${{ inputs.file }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_TOTAL_TIME: ${{ inputs.total-time }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_HISTORY_BRANCH: ${{ inputs.history-branch }}
      run: >-
        python -P -m truetick github --against="$INPUT_AGAINST" --only="$INPUT_ONLY"
        --total-time="$INPUT_TOTAL_TIME" --strict="$INPUT_STRICT" --comment="$INPUT_COMMENT"
        --name="$INPUT_NAME" --history-branch="$INPUT_HISTORY_BRANCH" -- "$INPUT_FILE"
