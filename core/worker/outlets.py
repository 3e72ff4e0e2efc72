"""Hands each send to the port that performs it, and gathers the replies of them all."""

from collections.abc import Callable, Container, Sequence

from agentcron.core.delivery.interfaces import Action, Call, Launch
from agentcron.core.delivery.requests import Send
from agentcron.core.ports.commands import Command, Commands
from agentcron.core.ports.notifier import Notification, Notifier
from agentcron.core.ports.parser import Parser, Read
from agentcron.core.ports.transport import Reply, Request, Transport
from agentcron.core.targets.handler import lacks_handler
from agentcron.core.wire.messages import PlainMessage

SHARED_WAIT_MS = 5
"""With quick sends on two ports at once, only one of them can be waited on."""

_Port = Transport | Commands | Notifier | Parser


class Outlets:
    """A port that is None has its jobs left to other workers.

    `handler_urls` are the Python handlers that `transport` can reach. `trusted` is a transport with
    no address guard, for the addresses that the operator has declared. `stop_handler` cancels a
    handler's request if it can, and says whether it could. With no `parser`, replies are read in
    this thread.
    """

    def __init__(
        self,
        transport: Transport,
        handler_urls: Container[str] = (),
        *,
        trusted: Transport | None = None,
        commands: Commands | None = None,
        notifier: Notifier | None = None,
        parser: Parser | None = None,
        stop_handler: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._transport, self._handler_urls = transport, handler_urls
        self._trusted, self._commands, self._notifier = trusted, commands, notifier
        self._parser, self._stop_handler = parser, stop_handler
        self._by_lane_kind = {
            "command": commands,
            "notify": notifier,
            "request": trusted,
            "webhook": trusted,
        }
        self._busy: dict[_Port, dict[str, bool]] = {}
        """For each port, its sends in flight and whether each is expected to be quick."""
        self.short_commands: dict[str, Send] = {}
        """Those that are running under no lease."""

    def serves(self, lane: str) -> bool:
        is_missing = self._by_lane_kind.get(lane.partition(":")[0], self._transport) is None
        return not (is_missing or lacks_handler(lane, self._handler_urls))

    def prepare(self, action: Action, connections: int) -> None:
        """Let a transport look up the host and open connections ahead of the instant."""
        # A connection that was opened ahead may be retried on, which an agent must not be.
        if isinstance(action, Call) and not isinstance(action.message, PlainMessage):
            self._transport_for(action).prepare(action.url, connections)

    def submit(self, send: Send, now_ms: int) -> None:
        it, token, timeout_ms = send.action, send.token, send.timeout_ms
        port: _Port
        if isinstance(it, Call):
            headers, body = it.message.stamp(now_ms)
            headers = it.headers | headers
            port = self._transport_for(it)
            port.submit(
                Request(token, it.url, headers, body, timeout_ms, it.method, it.max_reply_bytes)
            )
        elif isinstance(it, Launch):
            assert self._commands
            port = self._commands
            if not send.is_leased:
                self.short_commands[token] = send
            port.submit(
                Command(
                    token,
                    it.delivery_id,
                    it.argv,
                    it.cwd,
                    it.env,
                    it.stdin,
                    timeout_ms,
                    it.max_reply_bytes,
                )
            )
        else:
            assert self._notifier
            port = self._notifier
            port.submit(Notification(token, it.url, it.title, it.text, timeout_ms))
        self._busy.setdefault(port, {})[token] = not send.is_leased

    def read(self, reply: Reply, read: Read) -> Reply | None:
        """The reply once it has been read, or None if a later `collect` will bring that."""
        if self._parser is None:
            return read(reply)
        self._parser.submit(reply, read)
        self._busy.setdefault(self._parser, {})[reply.request_id] = True
        return None

    def collect(self, wait_ms: int) -> Sequence[Reply]:
        """The replies that are ready. It waits only on one port, and favours quick sends."""
        ports = list(self._busy) or [self._transport]
        if len(ports) > 1:
            quick = [port for port in ports if any(self._busy[port].values())]
            ports.sort(key=lambda port: port in quick)
            wait_ms = min(wait_ms, SHARED_WAIT_MS) if len(quick) > 1 else wait_ms
        replies: list[Reply] = []
        for port in ports:
            found = port.collect(wait_ms if port is ports[-1] and not replies else 0)
            in_flight = self._busy.get(port, {})
            for reply in found:
                if not reply.is_still_running:
                    in_flight.pop(reply.request_id, None)
                    self.short_commands.pop(reply.request_id, None)
            if not in_flight:
                self._busy.pop(port, None)
            replies += found
        return replies

    def interrupt(self, send: Send) -> bool:
        """Stop the send if it can be stopped, and say whether. Its reply then comes soon."""
        if isinstance(send.action, Launch) and self._commands:
            self._commands.stop(send.token)
            return True
        return self._stop_handler(send.token)

    def close(self) -> None:
        for port in filter(None, {self._transport, self._parser, *self._by_lane_kind.values()}):
            port.close()

    def _transport_for(self, call: Call) -> Transport:
        transport = self._trusted if call.is_trusted else self._transport
        assert transport
        return transport
