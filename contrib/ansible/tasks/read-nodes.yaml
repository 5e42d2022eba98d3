# Sets drainsight_nodes to the cordon and the mark of each of nodes_to_read.
- name: Get the nodes
  ansible.builtin.import_tasks: kubectl.yaml
  vars:
    # The spaces at the end give a node with no mark as many fields as one that has it.
    node_line: >-
      {.metadata.name} {.spec.unschedulable}
      {.metadata.managedFields[?(@.manager=="drainsight-playbook")].manager}
      {.metadata.annotations.drainsight\.io/roll}{"  \n"}
    kubectl_step: Read the cordons and the marks
    # kubectl gives a list only for several names, so one is named twice.
    kubectl_arguments: >-
      {{ ['get', 'nodes'] + nodes_to_read + nodes_to_read[:1]
         + ['--show-managed-fields', '--output=jsonpath={range .items[*]}' ~ node_line ~ '{end}'] }}
    kubectl_role: reads

- name: Keep the cordons and the marks
  ansible.builtin.set_fact:
    drainsight_nodes: >-
      {%- set rows = {} -%}
      {%- for fields in drainsight_call.stdout_lines | map('split', ' ') if fields | length >= 6 -%}
        {%- set _ = rows.update({fields[0]: {
          'name': fields[0], 'cordoned': fields[1] == 'true', 'own_cordon': fields[2] != '',
          'stage': fields[3], 'roll': fields[4], 'time': fields[5]}}) -%}
      {%- endfor -%}
      {{ nodes_to_read | map('extract', rows) | list }}
