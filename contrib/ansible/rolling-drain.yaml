# Takes nodes out of service in turn: gate, drain, wait, maintain, uncordon.
# Run it again to resume where it stopped. docs/guides/upgrade.md has the variables.
# It needs the folder tasks beside it, and kubectl and its drainsight plugin on the machine that runs Ansible.
#
# One node at a time:
#   ansible-playbook -i worker-1,worker-2, rolling-drain.yaml -e maintenance_tasks=patch.yaml
#
# In a plan's batches, letting pods wait for their node to come back:
#   kubectl drainsight plan --in-place --max-unavailable 3 --accept accept.yaml -o json > plan.json
#   ansible-playbook -i hosts rolling-drain.yaml -e plan=plan.json -e accept=accept.yaml -e maintenance_tasks=patch.yaml
- name: Work out what is left to do
  hosts: all
  any_errors_fatal: true
  gather_facts: false
  tasks:
    - name: Name the node, and find the files
      vars:
        given:
          plan: "{{ plan | default('') }}"
          accept: "{{ accept | default('') }}"
          rules: "{{ rules | default('') }}"
          maintenance_tasks: "{{ maintenance_tasks | default('') }}"
      ansible.builtin.set_fact:
        # Set kube_node_name where the node's name in Kubernetes is not the inventory's.
        drainsight_node: "{{ kube_node_name | default(inventory_hostname) }}"
        # A relative path starts at the current folder, or else at the playbook's.
        drainsight_files: >-
          {%- set found = {} -%}
          {%- for name, path in given.items() if path -%}
            {%- set places = [path | expanduser | realpath, path, 'tasks/' ~ path] -%}
            {%- set _ = found.update({name: query('first_found', places, skip=true) | first | default(places[0])}) -%}
          {%- endfor -%}
          {{ found }}

    - name: Stop if a file is missing
      vars:
        missing: "{{ drainsight_files.values() | reject('file') | list }}"
      ansible.builtin.fail:
        msg: "There is no file {{ missing | join(' or ') }}."
      when: missing | length > 0

    - name: Prepare the roll
      ansible.builtin.import_tasks: tasks/prepare.yaml
      run_once: true

- name: Drain and maintain each batch
  hosts: "{{ hostvars.localhost.drainsight_hosts | default('all') or '!all' }}"
  serial: "{{ hostvars.localhost.drainsight_sizes | default(1) or 1 }}"
  any_errors_fatal: true
  gather_facts: false
  vars:
    node: "{{ drainsight_node }}"
    batch: "{{ drainsight_roll.batches | select('contains', node) | first }}"
    # An earlier run may have maintained some of the batch.
    to_maintain: "{{ batch | reject('in', drainsight_roll.maintained) | list }}"
    seconds: "{{ timeout_seconds | default(600) | int }}"

  tasks:
    - name: Name the batch
      ansible.builtin.debug:
        msg: "Batch {{ drainsight_roll.batches.index(batch) + 1 }} of the {{ drainsight_roll.batches | length }} in this run: {{ batch | join(', ') }}"
      run_once: true

    - name: Take the batch out of service
      ansible.builtin.import_tasks: tasks/drain.yaml
      when: to_maintain | length > 0

    # Where one host fails, the others finish, so that none is left half done or is maintained twice.
    - name: Maintain the batch
      any_errors_fatal: false
      when: node in to_maintain
      block:
        - name: Maintain the node
          ansible.builtin.include_tasks: "{{ drainsight_files.maintenance_tasks }}"
          when: drainsight_files.maintenance_tasks is defined

        - name: Mark the node
          ansible.builtin.import_tasks: tasks/mark.yaml
          vars:
            mark_nodes: ["{{ node }}"]
            mark_stage: maintained

    - name: Stop if any maintenance failed
      vars:
        failed_nodes: "{{ batch | difference(ansible_play_batch | map('extract', hostvars, 'drainsight_node')) }}"
      ansible.builtin.fail:
        msg: "The maintenance of {{ failed_nodes | join(', ') }} failed, so the batch stays cordoned. Run the same command again to resume."
      when: failed_nodes | length > 0
      run_once: true

    - name: Put the batch back in service
      ansible.builtin.import_tasks: tasks/uncordon.yaml
      run_once: true

- name: End the roll
  hosts: all
  any_errors_fatal: true
  gather_facts: false
  run_once: true
  tasks:
    # The marks cannot all go at once. This one goes last, and tells until then that every node is done.
    - name: Mark the last node
      ansible.builtin.import_tasks: tasks/mark.yaml
      vars:
        mark_nodes: "{{ drainsight_roll.nodes[-1:] }}"
        mark_stage: over

    - name: Remove the marks
      ansible.builtin.import_tasks: tasks/kubectl.yaml
      vars:
        kubectl_step: Remove the marks, so that the next run is a new roll
        kubectl_arguments: "{{ ['annotate', 'nodes'] + drainsight_roll.nodes + ['drainsight.io/roll-'] }}"
