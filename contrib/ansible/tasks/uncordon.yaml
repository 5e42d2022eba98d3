# Puts a maintained batch back in service. It runs once for the batch.
- name: Uncordon and wait
  vars:
    own_cordons: "{{ drainsight_nodes | selectattr('own_cordon') | map(attribute='name') | list }}"
    left_cordoned: "{{ drainsight_nodes | selectattr('cordoned') | rejectattr('own_cordon') | map(attribute='name') | list }}"
    in_service: "{{ batch | reject('in', left_cordoned) | list }}"
  block:
    - name: Wait for the nodes
      ansible.builtin.import_tasks: kubectl.yaml
      vars:
        kubectl_step: Wait until the nodes are Ready
        kubectl_arguments: "{{ ['wait', 'nodes'] + batch + ['--for=condition=Ready', '--timeout=' ~ seconds ~ 's'] }}"
        kubectl_role: waits

    - name: Read the nodes
      ansible.builtin.import_tasks: read-nodes.yaml
      vars:
        nodes_to_read: "{{ batch }}"

    - name: Name the nodes that stay cordoned
      ansible.builtin.debug:
        msg: "Left cordoned, since this playbook did not cordon them: {{ left_cordoned | join(', ') }}. Pods that wait for them stay down."
      when: left_cordoned | length > 0

    - name: Uncordon
      ansible.builtin.import_tasks: kubectl.yaml
      vars:
        kubectl_step: Uncordon
        kubectl_arguments: "{{ ['uncordon'] + own_cordons }}"
      when: own_cordons | length > 0

    - name: Wait for the pods
      ansible.builtin.import_tasks: kubectl.yaml
      vars:
        kubectl_step: Wait until the pods that waited for the nodes are Ready
        kubectl_arguments: "{{ ['drainsight', 'wait'] + in_service + ['--for=Recovered', '--timeout=' ~ seconds ~ 's'] }}"
        kubectl_role: waits
      when: drainsight_has_operator and in_service | length > 0

    - name: Mark the batch
      ansible.builtin.import_tasks: mark.yaml
      vars:
        mark_nodes: "{{ batch }}"
        mark_stage: done
