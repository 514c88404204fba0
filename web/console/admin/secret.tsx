import { CloseButton, showDialog } from "../ui/dialog.js";

export function showSecret(title: string, secret: string): void {
  showDialog(
    title,
    <div class="form">
      <label class="field">
        Copy it now. It is not shown again.
        <input class="secret" readOnly value={secret} onFocus={({ currentTarget }) => currentTarget.select()} />
      </label>
      <footer>
        <CloseButton label="I have copied it" />
      </footer>
    </div>,
    true,
  );
}
