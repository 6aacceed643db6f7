import os
import subprocess
import sys

from capsnb.runtime import SETTINGS


def after_import(expression, **settings):
    environment = {name: value for name, value in os.environ.items() if name not in SETTINGS} | settings
    command = [sys.executable, "-c", f"import os, sys, capsnb, capsnb.cli; print({expression})"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.strip()


def test_importing_loads_no_heavy_library():
    assert after_import("{'tensorflow', 'keras', 'pandas', 'sklearn', 'matplotlib'} & set(sys.modules)") == "set()"


def test_settings_apply_on_import_and_a_users_own_win():
    expression = "os.environ['TF_CPU_ALLOCATOR_USE_BFC']"
    assert after_import(expression) == "true"
    assert after_import(expression, TF_CPU_ALLOCATOR_USE_BFC="false") == "false"
