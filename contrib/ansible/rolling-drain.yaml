# Takes nodes out of service in turn: gate, drain, wait, maintain, uncordon.
# kubectl and its drainsight plugin run on the machine that runs Ansible.
#
# One node at a time:
#   ansible-playbook -i worker-1,worker-2, rolling-drain.yaml -e maintenance_tasks=$PWD/patch.yaml
#
# In a plan's batches, letting pods wait for their node to come back:
#   kubectl drainsight plan --in-place --max-unavailable 3 -o json > plan.json
#   ansible-playbook -i hosts rolling-drain.yaml -e plan=$PWD/plan.json -e in_place=true
- name: Put the hosts in batches
  hosts: all
  any_errors_fatal: true
  gather_facts: false
  tasks:
    # Set kube_node_name where the node's name in Kubernetes is not the inventory's.
    - name: Name the node
      ansible.builtin.set_fact:
        drainsight_node: "{{ kube_node_name | default(inventory_hostname) }}"

    - name: Follow the plan
      when: plan is defined
      run_once: true
      vars:
        nodes: "{{ ansible_play_hosts | map('extract', hostvars, 'drainsight_node') | list }}"
        planned: "{{ (lookup('file', plan) | from_json).batches | map(attribute='nodes') | list }}"
        # With --limit, a batch keeps only the hosts that are in the play.
        batches: "{{ planned | map('select', 'in', nodes) | map('list') | select | list }}"
      block:
        - name: Stop if the plan is of other nodes
          ansible.builtin.fail:
            msg: "No batch of {{ plan }} has any of these nodes: {{ nodes | join(', ') }}."
          when: batches | length == 0

        - name: Name the nodes that are left alone
          vars:
            in_no_batch: "{{ nodes | reject('in', planned | flatten) | list }}"
            not_in_play: "{{ planned | flatten | reject('in', nodes) | list }}"
          ansible.builtin.debug:
            msg:
              - "In no batch: {{ in_no_batch | join(', ') or 'none' }}"
              - "Not among the hosts: {{ not_in_play | join(', ') or 'none' }}"
          when: (in_no_batch + not_in_play) | length > 0

        - name: Keep the batches for the next play
          vars:
            host_of: "{{ dict(nodes | zip(ansible_play_hosts)) }}"
          ansible.builtin.set_fact:
            drainsight_hosts: "{{ batches | flatten | map('extract', host_of) | list }}"
            drainsight_sizes: "{{ batches | map('length') | list }}"
          delegate_to: localhost
          delegate_facts: true

- name: Drain and maintain each batch
  hosts: "{{ hostvars.localhost.drainsight_hosts | default('all') }}"
  serial: "{{ hostvars.localhost.drainsight_sizes | default(1) }}"
  any_errors_fatal: true
  gather_facts: false
  vars:
    node: "{{ drainsight_node }}"
    batch: "{{ ansible_play_batch | map('extract', hostvars, 'drainsight_node') | list }}"
    pods_may_wait: "{{ in_place | default(false) | bool }}"
    # The mildest verdict that stops the play before the cordon: set fail_on to change it.
    # A pod that waits for its node makes the verdict Disruptive.
    gate: "{{ fail_on | default('blocked' if pods_may_wait else 'disruptive') }}"
    seconds: "{{ timeout_seconds | default(600) | int }}"
    kubectl_flags: "{{ ['--context=' ~ kube_context] if kube_context is defined else [] }}"
    forecast_command: "{{ ['kubectl', 'drainsight', 'forecast'] + batch + ['--drainer', 'kubectl', '--fail-on', gate] + kubectl_flags }}"
    has_operator: "{{ 'drainreports' in served.stdout | default('') }}"

  tasks:
    - name: Gate the batch
      delegate_to: localhost
      become: false
      run_once: true
      block:
        - name: Look for the operator
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'api-resources', '--api-group=drainsight.io', '-o', 'name'] + kubectl_flags }}"
          register: served
          changed_when: false
          check_mode: false
          failed_when: false

        - name: Stop if nothing can follow the pods that wait
          ansible.builtin.fail:
            msg: in_place needs the Drainsight operator, which tells when the pods are back.
          when: pods_may_wait and not has_operator

        - name: Forecast the drain
          ansible.builtin.command:
            argv: "{{ forecast_command }}"
          register: forecast
          changed_when: false
          check_mode: false
          failed_when: false

        - name: Stop unless the forecast passes
          ansible.builtin.fail:
            msg: "{{ (forecast.stdout_lines | default([])) + (forecast.stderr_lines | default([forecast.msg])) }}"
          when: forecast.rc != 0

        - name: Read the flags that kubectl needs
          ansible.builtin.command:
            argv: "{{ forecast_command + ['-o', 'json'] }}"
          register: reports
          changed_when: false
          check_mode: false

    - name: Take the node out of service
      delegate_to: localhost
      become: false
      block:
        # The whole batch first, so that no replacement lands on another of its nodes.
        - name: Cordon
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'cordon', node] + kubectl_flags }}"
          changed_when: true

        - name: Drain
          vars:
            report: "{{ (reports.stdout | from_json)['items'] | selectattr('metadata.name', 'eq', node) | first }}"
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'drain', node, '--timeout=' ~ seconds ~ 's'] + report.status.requiredFlags + kubectl_flags }}"
          changed_when: true

        # Only the operator follows replacements and volumes. kubectl drain has waited for the evictions.
        # This fails if the operator is not running, so an old report lets no maintenance begin.
        - name: Wait until replacements are Ready and volumes are detached
          vars:
            condition: "{{ 'SafeToReboot' if pods_may_wait else 'SafeToPowerOff' }}"
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'drainsight', 'wait'] + batch + ['--for', condition, '--timeout=' ~ seconds ~ 's'] + kubectl_flags }}"
          changed_when: false
          run_once: true
          when: has_operator

    - name: Maintain the node
      ansible.builtin.include_tasks: "{{ maintenance_tasks }}"
      when: maintenance_tasks is defined

    - name: Put the node back in service
      delegate_to: localhost
      become: false
      block:
        - name: Wait until the node is Ready
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'wait', '--for=condition=Ready', 'node/' ~ node, '--timeout=' ~ seconds ~ 's'] + kubectl_flags }}"
          changed_when: false

        # The record has a dated name where somebody's preview has the node's.
        - name: Find the record of this drain
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'get', 'drainreports', '-o', 'jsonpath=' ~ open_records] + kubectl_flags }}"
          vars:
            open_records: '{range .items[?(@.status.phase!="Ended")]}{.status.drain.node}/{.metadata.name} {end}'
          register: records
          changed_when: false
          when: pods_may_wait

        - name: Uncordon
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'uncordon', node] + kubectl_flags }}"
          changed_when: true

        - name: Wait until the pods that waited for it are Ready
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'get', 'drainreport/' ~ record, '-o', 'jsonpath=' ~ awaited] + kubectl_flags }}"
          vars:
            record: "{{ dict(records.stdout.split() | map('split', '/'))[node] }}"
            awaited: '{.status.pods[?(@.outcome=="AwaitingReplacement")].name}'
          register: waiting
          until: waiting.rc == 0 and waiting.stdout == ''
          retries: "{{ seconds | int // 2 }}"
          delay: 2
          changed_when: false
          when: pods_may_wait and not ansible_check_mode
