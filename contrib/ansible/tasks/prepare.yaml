# Sets drainsight_roll from the plan and from what an earlier run left on the Nodes. It runs once.
- name: Read the plan
  ansible.builtin.slurp:
    src: "{{ drainsight_files.plan }}"
  delegate_to: localhost
  become: false
  register: drainsight_plan_file
  when: drainsight_files.plan is defined

- name: Put the nodes in batches
  vars:
    host_nodes: "{{ ansible_play_hosts | map('extract', hostvars, 'drainsight_node') | list }}"
    # PowerShell saves UTF-16, whose byte order mark starts with a slash in Base64.
    plan_encoding: "{{ 'utf-16' if drainsight_plan_file.content.startswith('/') else 'utf-8-sig' }}"
    the_plan: "{{ drainsight_plan_file.content | b64decode(plan_encoding) | from_yaml if drainsight_files.plan is defined else {} }}"
    planned: "{{ the_plan.batches | map(attribute='nodes') | list if drainsight_files.plan is defined else host_nodes | batch(1) | list }}"
    # With --limit, a batch keeps only the hosts that are in the play.
    batches: "{{ planned | map('select', 'in', host_nodes) | map('list') | select | list }}"
  block:
    - name: Stop if the file is no plan
      ansible.builtin.fail:
        msg: "{{ drainsight_files.plan }} has no batches. It must be the output of kubectl drainsight plan -o json."
      when: drainsight_files.plan is defined and the_plan.batches is not defined

    - name: Stop if the plan is of other nodes
      ansible.builtin.fail:
        msg: "No batch of {{ drainsight_files.plan }} has any of these nodes: {{ host_nodes | join(', ') }}."
      when: batches | length == 0

    - name: Name the nodes that are left alone
      vars:
        in_no_batch: "{{ host_nodes | reject('in', planned | flatten) | list }}"
        not_in_play: "{{ planned | flatten | reject('in', host_nodes) | list }}"
      ansible.builtin.debug:
        msg:
          - "In no batch: {{ in_no_batch | join(', ') or 'none' }}"
          - "Not among the hosts: {{ not_in_play | join(', ') or 'none' }}"
      when: (in_no_batch + not_in_play) | length > 0

    - name: Name the roll
      vars:
        tasks_files: "{{ ansible_play_hosts | map('extract', hostvars, 'drainsight_files') | map(attribute='maintenance_tasks', default='') | unique | sort }}"
      ansible.builtin.set_fact:
        drainsight_roll:
          # The same tasks on the same nodes are the same roll, even if the tasks were mended or the plan was made anew.
          id: "{{ ((tasks_files + batches | flatten | sort) | join(' ') | hash('sha256'))[:12] }}"
          nodes: "{{ batches | flatten }}"
          batches: "{{ batches }}"
          host_of: "{{ dict(host_nodes | zip(ansible_play_hosts)) }}"
          in_place: "{{ in_place | default(the_plan.inPlace | default(false)) | bool }}"

# kubectl api-resources would fail whenever any aggregated API is down.
- name: Look for the operator
  ansible.builtin.import_tasks: kubectl.yaml
  vars:
    kubectl_step: Look for the operator
    kubectl_arguments: [get, --raw, /apis]
    kubectl_role: reads

- name: Note whether there is an operator
  ansible.builtin.set_fact:
    drainsight_has_operator: "{{ 'drainsight.io' in (drainsight_call.stdout | from_json).groups | map(attribute='name') }}"

- name: Stop if nothing can follow the pods that wait
  ansible.builtin.fail:
    msg: A roll in place needs the Drainsight operator, which tells when the pods that wait are back.
  when: drainsight_roll.in_place and not drainsight_has_operator

- name: Read the nodes
  ansible.builtin.import_tasks: read-nodes.yaml
  vars:
    nodes_to_read: "{{ drainsight_roll.nodes }}"

- name: Resume, or start afresh
  vars:
    own_marks: "{{ drainsight_nodes | selectattr('roll', 'eq', drainsight_roll.id) | list }}"
    all_marks: "{{ drainsight_nodes | selectattr('stage') | list }}"
    marks: "{{ own_marks if resume is not defined else all_marks if resume | bool else [] }}"
    is_over: "{{ marks | select('in', own_marks) | selectattr('stage', 'eq', 'over') | list | length > 0 }}"
    done: "{{ drainsight_roll.nodes if is_over else marks | selectattr('stage', 'in', ['done', 'over']) | map(attribute='name') | list }}"
    maintained: "{{ marks | selectattr('stage', 'eq', 'maintained') | map(attribute='name') | list }}"
    of_other_rolls: "{{ all_marks | reject('in', marks) | map(attribute='name') | list }}"
    interrupted: "{{ drainsight_nodes | selectattr('own_cordon') | map(attribute='name') | list }}"
    left: "{{ drainsight_roll.batches | map('reject', 'in', done) | map('list') | select | list }}"
    # What is out of service goes back first, whatever a new plan says.
    begun: "{{ left | reject('in', untouched) | list }}"
    untouched: "{{ left | map('reject', 'in', interrupted + maintained) | map('list') | select('in', left) | list }}"
  block:
    - name: Stop if the marks may be those of a roll that was given up
      vars:
        last_marked: "{{ marks | map(attribute='time') | max }}"
      ansible.builtin.fail:
        msg: >-
          This roll was left unfinished at {{ last_marked }}, with {{ (done + maintained) | join(', ') }} maintained.
          Add -e resume=true to go on with it, or -e resume=false to maintain every node afresh.
      when:
        - resume is not defined and marks | length > 0
        - last_marked < '%Y-%m-%dT%H:%M:%SZ' | strftime(now().timestamp() - 24 * 3600, utc=true)

    - name: Forget the earlier roll
      ansible.builtin.import_tasks: kubectl.yaml
      vars:
        kubectl_step: Forget the earlier roll
        kubectl_arguments: "{{ ['annotate', 'nodes'] + of_other_rolls + ['drainsight.io/roll-'] }}"
      when: resume is defined and of_other_rolls | length > 0

    - name: Say what an earlier run has done
      ansible.builtin.debug:
        msg:
          - "Done, and skipped: {{ done | join(', ') or 'none' }}"
          - "Maintained, and yet to be put back in service: {{ maintained | join(', ') or 'none' }}"
          - "Still cordoned by this playbook: {{ interrupted | join(', ') or 'none' }}"
          - "Maintained in another roll, which counts only with -e resume=true: {{ of_other_rolls | join(', ') or 'none' }}"
      when: (all_marks + interrupted) | length > 0

    - name: Keep the batches for the next play
      ansible.builtin.set_fact:
        drainsight_hosts: "{{ (begun + untouched) | flatten | map('extract', drainsight_roll.host_of) | list }}"
        drainsight_sizes: "{{ (begun + untouched) | map('length') | list }}"
      delegate_to: localhost
      delegate_facts: true

    - name: Keep what is left of the roll
      ansible.builtin.set_fact:
        drainsight_roll: "{{ drainsight_roll | combine({'batches': begun + untouched, 'maintained': maintained, 'interrupted': interrupted}) }}"
