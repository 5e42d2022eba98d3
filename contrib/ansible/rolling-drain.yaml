# Takes nodes out of service one at a time: gate, drain, wait, maintain, uncordon.
# kubectl and its drainsight plugin run on the machine that runs Ansible.
#
#   ansible-playbook -i worker-1,worker-2, rolling-drain.yaml -e maintenance_tasks=$PWD/patch.yaml
- name: Drain and maintain each node
  hosts: all
  serial: 1
  any_errors_fatal: true
  gather_facts: false
  vars:
    # The node's name in Kubernetes: set kube_node_name where it is not the inventory's.
    node: "{{ kube_node_name | default(inventory_hostname) }}"
    # The mildest verdict that stops the play before the cordon: set fail_on to change it.
    gate: "{{ fail_on | default('disruptive') }}"
    seconds: "{{ timeout_seconds | default(600) | int }}"
    kubectl_flags: "{{ ['--context=' ~ kube_context] if kube_context is defined else [] }}"

  tasks:
    - name: Take the node out of service
      delegate_to: localhost
      become: false
      block:
        - name: Forecast the drain
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'drainsight', 'forecast', node, '--fail-on', gate] + kubectl_flags }}"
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
            argv: "{{ ['kubectl', 'drainsight', 'forecast', node, '--fail-on', gate, '-o', 'json'] + kubectl_flags }}"
          register: report
          changed_when: false
          check_mode: false

        - name: Drain
          vars:
            required_flags: "{{ (report.stdout | from_json)['items'][0].status.requiredFlags }}"
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'drain', node, '--timeout=' ~ seconds ~ 's'] + required_flags + kubectl_flags }}"
          changed_when: true

        - name: Look for the operator
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'api-resources', '--api-group=drainsight.io', '-o', 'name'] + kubectl_flags }}"
          register: served
          changed_when: false
          failed_when: false

        # Only the operator follows replacements and volumes. kubectl drain has waited for the evictions.
        - name: Wait until replacements are Ready and volumes are detached
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'wait', '--for=' ~ item, 'drainreport/' ~ node, '--timeout=' ~ seconds ~ 's'] + kubectl_flags }}"
          loop: [create, condition=SafeToPowerOff]
          changed_when: false
          when: "'drainreports' in served.stdout | default('')"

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

        - name: Uncordon
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'uncordon', node] + kubectl_flags }}"
          changed_when: true
