# Gates, cordons and drains the nodes that are to be maintained, and waits until they may go down.
- name: Gate and drain
  vars:
    accept_flag: "{{ ['--accept=' ~ drainsight_files.accept] if drainsight_files.accept is defined else [] }}"
    rules_flag: "{{ ['--rules=' ~ drainsight_files.rules] if drainsight_files.rules is defined else [] }}"
    forecast_command: "{{ ['drainsight', 'forecast'] + to_maintain + ['--drainer=kubectl'] + accept_flag + rules_flag }}"
    wait_command: "{{ ['drainsight', 'wait'] + to_maintain + ['--timeout=' ~ seconds ~ 's'] }}"
    accepted_problems: "{{ drainsight_forecast.problems | selectattr('waiver') | list }}"
    open_blockers: "{{ drainsight_forecast.problems | rejectattr('waiver') | rejectattr('possible') | selectattr('effect', 'eq', 'Stops') | list }}"
    pods: "{{ drainsight_forecast['items'] | map(attribute='status.pods') | flatten }}"
    # Each as namespace/name. A replica that could be evicted now goes with a blocked one, after which it no longer could.
    pods_to_force: >-
      {%- set names = [] -%}
      {%- for blocked in pods if blocked.eviction == 'Blocked' and not open_blockers -%}
        {%- set replicas = pods | selectattr('namespace', 'eq', blocked.namespace) | selectattr('owners', 'eq', blocked.owners) -%}
        {%- for pod in [blocked] + replicas | selectattr('owners') | selectattr('eviction', 'eq', 'Allowed') | list -%}
          {%- set _ = names.append(pod.namespace ~ '/' ~ pod.name) -%}
        {%- endfor -%}
      {%- endfor -%}
      {{ names | unique | list }}
    not_cordoned: "{{ drainsight_nodes | rejectattr('cordoned') | map(attribute='name') | list }}"
    nodes_to_read: "{{ to_maintain }}"
  block:
    - name: Gate and cordon the batch
      run_once: true
      block:
        - name: Gate the batch
          ansible.builtin.import_tasks: kubectl.yaml
          vars:
            # The mildest verdict that stops the play. A pod that waits for its node makes the verdict Disruptive.
            gate: "{{ fail_on | default('blocked' if drainsight_roll.in_place else 'disruptive') }}"
            kubectl_step: Gate the batch
            kubectl_arguments: "{{ forecast_command + ['--fail-on=' ~ gate, '--output=json'] }}"
            kubectl_role: reads
            kubectl_explanation: "{{ forecast_command }}"

        - name: Keep the forecast
          ansible.builtin.set_fact:
            drainsight_forecast: "{{ drainsight_call.stdout | from_json }}"

        - name: Stop if an accepted blocker may not be forced
          ansible.builtin.fail:
            msg: >-
              The drain of {{ to_maintain | join(', ') }} would never end, since a blocker that is accepted still refuses evictions.
              Clear it, or add -e force_accepted=true to delete these pods in spite of it: {{ pods_to_force | join(', ') }}.
          when: pods_to_force | length > 0 and not force_accepted | default(false) | bool

        # The whole batch first, so that no replacement lands on another of its nodes. The API server records
        # the field manager only if this changes the node, and drops it at any uncordon. So the Node itself
        # tells this playbook's cordon from somebody else's.
        - name: Cordon
          ansible.builtin.import_tasks: kubectl.yaml
          vars:
            cordon: {spec: {unschedulable: true}}
            kubectl_step: Cordon
            kubectl_arguments: "{{ ['patch', 'nodes'] + to_maintain + ['--field-manager=drainsight-playbook', '--patch=' ~ cordon | to_json] }}"

        - name: Read the nodes
          ansible.builtin.import_tasks: read-nodes.yaml

        - name: Stop if the cordon did not take
          ansible.builtin.fail:
            msg: "The cordon of {{ not_cordoned | join(', ') }} did not take, so nothing was evicted. A webhook or a controller undoes it."
          when: not_cordoned | length > 0 and not ansible_check_mode

        - name: Check the operator
          ansible.builtin.import_tasks: kubectl.yaml
          vars:
            kubectl_step: Check that the operator is running, before the first eviction
            kubectl_arguments: "{{ wait_command + ['--for=Current'] }}"
            kubectl_role: waits
          when: drainsight_has_operator and batch == drainsight_roll.batches[0]

        - name: Force out the pods whose blockers are accepted
          ansible.builtin.include_tasks: kubectl.yaml
          loop: "{{ pods_to_force }}"
          vars:
            kubectl_step: "Delete pod {{ item }}"
            kubectl_arguments: [delete, pod, "--namespace={{ item | dirname }}", "{{ item | basename }}", --ignore-not-found, --wait=false]

    - name: Drain
      ansible.builtin.import_tasks: kubectl.yaml
      vars:
        report: "{{ drainsight_forecast['items'] | selectattr('metadata.name', 'eq', node) | first }}"
        kubectl_step: Drain
        kubectl_arguments: "{{ ['drain', node, '--timeout=' ~ seconds ~ 's'] + report.status.requiredFlags }}"
        kubectl_explanation: "{{ forecast_command }}"
      when: node in to_maintain

    - name: Wait until the batch may go down
      run_once: true
      block:
        # Only the operator follows replacements and volumes. kubectl drain has waited for the evictions.
        - name: Wait for the operator
          ansible.builtin.import_tasks: kubectl.yaml
          vars:
            # A forecast no longer shows the pods that an interrupted run has evicted.
            strands_by_consent: >-
              {{ 'Stranded' in accepted_problems | map(attribute='effect')
                 or (accept_flag | length > 0 and to_maintain | intersect(drainsight_roll.interrupted) | length > 0) }}
            condition: "{{ 'SafeToReboot' if drainsight_roll.in_place or strands_by_consent else 'SafeToPowerOff' }}"
            kubectl_step: Wait until replacements are Ready and volumes are detached
            kubectl_arguments: "{{ wait_command + ['--for=' ~ condition] + accept_flag }}"
            kubectl_role: waits
          when: drainsight_has_operator

        - name: Read the nodes again
          ansible.builtin.import_tasks: read-nodes.yaml

        - name: Stop if the cordon no longer holds
          ansible.builtin.fail:
            msg: "Somebody has uncordoned {{ not_cordoned | join(', ') }} since the drain, so no maintenance has begun."
          when: not_cordoned | length > 0 and not ansible_check_mode
