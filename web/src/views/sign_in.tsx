// What a reader with no valid cookie sees. The daemon trades a token for the cookie.
import { useState } from "preact/hooks";
import { asError, request } from "../api/client";
import { sentence } from "../lib/format";
import { setQuery, usePlace } from "../lib/router";
import { Heading } from "../parts/layout";
import { Alert } from "../parts/states";

const refusal = "The daemon does not know this token.";

/** The daemon sends a reader here when the token in their address is wrong. */
export function RefusedToken() {
  return usePlace().query.refused && <Alert>The daemon does not know the token in that address.</Alert>;
}

export function SignInView({ onSignedIn }: { onSignedIn: () => void }) {
  const [token, setToken] = useState("");
  const [error, setError] = useState("");

  async function signIn() {
    setQuery({ refused: null });
    // No other text can go in a header.
    if (!/^[ -~]+$/.test(token.trim())) return setError(refusal);
    try {
      await request("POST", "session", { Authorization: `Bearer ${token.trim()}` });
      onSignedIn();
    } catch (thrown) {
      const { status, message } = asError(thrown);
      setError(status === 401 ? refusal : sentence(message));
    }
  }
  return (
    <form
      class="card padded sign-in"
      onSubmit={(event) => {
        event.preventDefault();
        void signIn();
      }}
    >
      <Heading title="Sign in" note="Results are shown only to those who have a token." />
      <label>
        Token
        <input
          type="password"
          required
          autofocus
          autocomplete="current-password"
          value={token}
          onInput={(event) => setToken(event.currentTarget.value)}
        />
      </label>
      {error && <Alert>{error}</Alert>}
      <button class="primary">Sign in</button>
      <p class="note">
        Ask whoever runs this daemon for one. If that is you, it is in <code>~/.local/state/gpu-testd/token</code>,
        unless you set <code>GPU_TESTD_TOKEN</code>.
      </p>
    </form>
  );
}
