//! A pod's status, reduced to its health and to kubectl's STATUS column.

use smol_str::format_smolstr;

use super::{Image, List, Milestone, PodSpec, Quantities, Text, Time, pod_spec::Resources};

fields! {
    struct PodStatus {
        phase: Text,
        reason: Text,
        nominated_node_name: Text,
        conditions: Vec<PodCondition>,
        init_container_statuses: Vec<ContainerStatus>,
        container_statuses: Vec<ContainerStatus>,
        resources: Option<Resources>,
        allocated_resources: Quantities,
        // Not a field of Kubernetes. Earlier releases' snapshots have it in place of `timeToReady`.
        seconds_to_ready: Option<u32>,
        // Nor are these two. See `mentions`.
        mentions: List<Text>,
        config_maps: List<Text>,
    } lenient {
        start_time: Option<Time>,
    }

    struct PodCondition {
        r#type: Text,
        status: Text,
        reason: Text,
        #[serde(skip_serializing)]
        message: Text,
    } lenient {
        last_transition_time: Option<Time>,
    }

    struct ContainerStatus {
        name: Text,
        ready: bool,
        started: bool,
        state: ContainerState,
        resources: Option<Resources>,
        allocated_resources: Quantities,
    } lenient {
        restart_count: i32,
    }

    struct ContainerState {
        waiting: Option<Waiting>,
        terminated: Option<Terminated>,
    } lenient {
        running: Option<Running>,
    }

    struct Running {} lenient {
        started_at: Option<Time>,
    }

    struct Waiting {
        reason: Text,
    }

    struct Terminated {
        reason: Text,
        signal: i32,
        exit_code: i32,
    }
}

/// How near a pod is to serving.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Health {
    Ready,
    /// Not Ready, with no sign of trouble: it is being placed or set up, or awaits its probes.
    Starting,
    Failing,
}

impl PodStatus {
    pub(super) fn is_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }

    fn condition(&self, name: &str, status: &str) -> Option<&PodCondition> {
        (self.conditions.iter()).find(|each| each.r#type == name && each.status == status)
    }

    fn has_reason(&self, name: &str, reason: &str) -> bool {
        let mut conditions = self.conditions.iter();
        conditions.any(|each| each.r#type == name && each.reason == reason)
    }

    fn holds(&self, condition: &str) -> bool {
        self.condition(condition, "True").is_some()
    }

    /// Takes out every time, so that replicas have equal statuses, and gives those that tell of
    /// the pod's start. `ContainersReady` is preferred, since `Ready` also starts afresh when the
    /// node misses a heartbeat.
    pub(crate) fn take_milestones(&mut self) -> Vec<(Milestone, Time)> {
        let mut found = Vec::new();
        let accepted = (self.start_time.take()).filter(|_| !self.holds("PodScheduled"));
        found.extend(accepted.map(|time| (Milestone::Accepted, time)));
        let tells_of_containers = (self.conditions.iter()).any(|it| it.r#type == "ContainersReady");
        for condition in &mut self.conditions {
            let time = condition.last_transition_time.take();
            let milestone = match condition.r#type.as_str() {
                _ if condition.status != "True" => None,
                "PodScheduled" => Some(Milestone::Scheduled),
                "ContainersReady" => Some(Milestone::ContainersReady),
                "Ready" if !tells_of_containers => Some(Milestone::ContainersReady),
                name => name.contains('/').then_some(Milestone::GateOpened),
            };
            found.extend(milestone.zip(time));
        }
        let take_start = |it: &mut ContainerStatus| it.state.running.as_mut()?.started_at.take();
        for sidecar in &mut self.init_container_statuses {
            take_start(sidecar);
        }
        let starts = self.container_statuses.iter_mut().filter_map(take_start);
        found.extend(starts.map(|time| (Milestone::ContainerStarted, time)));
        found
    }

    pub(super) fn disruption(&self) -> Text {
        let condition = self.condition("DisruptionTarget", "True");
        condition.map_or_else(Text::default, |each| each.reason.clone())
    }

    pub(super) fn scheduler_message(&self) -> Text {
        let condition = self.condition("PodScheduled", "False");
        condition.map_or_else(Text::default, |each| each.message.clone())
    }

    fn all_containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.init_container_statuses
            .iter()
            .chain(&self.container_statuses)
    }

    pub(super) fn restarts(&self) -> i32 {
        self.all_containers().fold(0, |sum, container| {
            sum.saturating_add(container.restart_count)
        })
    }

    pub(super) fn missing_images(&self, spec: &PodSpec) -> List<Image> {
        const REASONS: [&str; 5] = [
            "ErrImagePull",
            "ImagePullBackOff",
            "RegistryUnavailable",
            "SignatureValidationFailed",
            "ErrImageNeverPull",
        ];
        let statuses = self.all_containers();
        let waiting = statuses.filter(|status| status.waits_for_any(&REASONS));
        let containers =
            waiting.filter_map(|status| spec.all_containers().find(|it| it.name == status.name));
        let images = containers.map(|container| container.image);
        images.filter(|image| image.is_known()).collect()
    }

    pub(super) fn is_being_created(&self) -> bool {
        let waits =
            |it: &ContainerStatus| it.waits_for_any(&["ContainerCreating", "PodInitializing"]);
        self.phase == "Pending" && self.all_containers().all(waits)
    }

    pub(super) fn health(&self, spec: &PodSpec) -> Health {
        if self.holds("Ready") {
            return Health::Ready;
        }
        let in_trouble = self.all_containers().any(|container| {
            let waiting = container.state.waiting.as_ref();
            let reason = waiting.map_or("", |waiting| &waiting.reason);
            container.restart_count > 0
                || !matches!(reason, "" | "ContainerCreating" | "PodInitializing")
        });
        // A running container without a probe is ready at once, so it has nothing to wait for.
        let probed = || {
            spec.all_containers()
                .any(|c| c.readiness_probe.is_some() || c.startup_probe.is_some())
        };
        match self.phase.as_str() {
            "Pending" | "" if !in_trouble => Health::Starting,
            "Running" if !in_trouble && probed() => Health::Starting,
            _ => Health::Failing,
        }
    }

    /// During an in-place resize the scheduler counts the largest of what is wanted, granted and in
    /// use, and drops a wish that is infeasible (component-helpers, `PodRequests`).
    /// Says whether a resize is under way.
    pub(super) fn apply_resize(&self, spec: &mut PodSpec) -> bool {
        let mut resizing = false;
        let infeasible = self.has_reason("PodResizePending", "Infeasible");
        let mut hold = |requests: &mut Quantities, in_use: &Quantities, granted: &Quantities| {
            if in_use == requests && granted == requests {
                return;
            }
            let wanted = if infeasible { &[] } else { &requests[..] };
            let mut all = [wanted, in_use, granted].concat();
            all.sort_by_key(|(_, quantity)| std::cmp::Reverse(*quantity));
            let held = all.into_iter().collect();
            resizing |= held != *requests;
            *requests = held;
        };
        let sidecars = spec
            .init_containers
            .iter_mut()
            .filter(|container| container.is_sidecar());
        for container in spec.containers.iter_mut().chain(sidecars) {
            if let Some(status) = self.all_containers().find(|s| s.name == container.name)
                && let Some(in_use) = &status.resources
            {
                let requests = &mut container.resources.requests;
                hold(requests, &in_use.requests, &status.allocated_resources);
            }
        }
        // From 1.36 the pod's own requests can be resized too. Its status also sums up its containers'.
        if let Some(in_use) = &self.resources
            && !spec.resources.requests.is_empty()
        {
            let own = |all: &Quantities| -> Quantities {
                all.iter()
                    .filter(|(name, _)| spec.resources.requests.has(name))
                    .cloned()
                    .collect()
            };
            let (in_use, granted) = (own(&in_use.requests), own(&self.allocated_resources));
            hold(&mut spec.resources.requests, &in_use, &granted);
        }
        resizing
    }

    /// The STATUS column, as the API server's `printPod` makes it.
    pub(super) fn column(&self, spec: &PodSpec, terminating: bool) -> Text {
        if terminating && self.reason == "NodeLost" {
            return "Unknown".into();
        }
        if terminating && !self.is_finished() {
            return "Terminating".into();
        }
        let initializing = self.initializing(spec);
        let containers_speak = initializing.is_none() || self.holds("Initialized");
        let mut containers = self.container_statuses.iter();
        let trouble = containers.clone().find_map(ContainerStatus::trouble);
        let text = match trouble.filter(|_| containers_speak).or(initializing) {
            Some(text) => text,
            None if self.has_reason("PodScheduled", "SchedulingGated") => "SchedulingGated".into(),
            None if self.reason.is_empty() => self.phase.clone(),
            None => self.reason.clone(),
        };
        let one_runs = containers.any(|c| c.ready && c.state.running.is_some());
        match containers_speak && text == "Completed" && one_runs {
            true if self.holds("Ready") => "Running".into(),
            true => "NotReady".into(),
            false => text,
        }
    }

    fn initializing(&self, spec: &PodSpec) -> Option<Text> {
        let is_sidecar = |name: &str| {
            spec.init_containers
                .iter()
                .any(|c| c.name == name && c.is_sidecar())
        };
        let is_done = |container: &ContainerStatus| {
            let end = container.state.terminated.as_ref();
            end.is_some_and(|end| end.exit_code == 0)
                || (container.started && is_sidecar(&container.name))
        };
        let statuses = &self.init_container_statuses;
        let index = statuses.iter().position(|status| !is_done(status))?;
        Some(match statuses[index].trouble() {
            Some(reason) if reason != "PodInitializing" => format_smolstr!("Init:{reason}"),
            _ => format_smolstr!("Init:{index}/{}", spec.init_containers.len()),
        })
    }
}

impl ContainerStatus {
    fn waits_for_any(&self, reasons: &[&str]) -> bool {
        let waiting = self.state.waiting.as_ref();
        waiting.is_some_and(|waiting| reasons.contains(&waiting.reason.as_str()))
    }

    /// Why the container is not running, if it says.
    fn trouble(&self) -> Option<Text> {
        match (&self.state.waiting, &self.state.terminated) {
            (Some(waiting), _) if !waiting.reason.is_empty() => Some(waiting.reason.clone()),
            (_, Some(end)) if !end.reason.is_empty() => Some(end.reason.clone()),
            (_, Some(end)) if end.signal != 0 => Some(format_smolstr!("Signal:{}", end.signal)),
            (_, Some(end)) => Some(format_smolstr!("ExitCode:{}", end.exit_code)),
            (_, None) => None,
        }
    }
}
