# Notes on mark_nodes that they have reached mark_stage in this roll, for a run that resumes it.
- name: Annotate the nodes
  ansible.builtin.import_tasks: kubectl.yaml
  vars:
    mark: "{{ mark_stage }} {{ drainsight_roll.id }} {{ now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ') }}"
    kubectl_step: "Mark as {{ mark_stage }}"
    kubectl_arguments: "{{ ['annotate', 'nodes'] + mark_nodes + ['--overwrite', 'drainsight.io/roll=' ~ mark] }}"
    # The maintenance may have restarted the API server, and a lost mark would have it done twice.
    kubectl_attempts: "{{ 12 if mark_stage == 'maintained' else 1 }}"
