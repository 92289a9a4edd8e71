import { Dialog } from "@base-ui/react/dialog";
import { useLocation } from "@tanstack/react-router";
import { createContext, use, useState, type ReactNode } from "react";
import { ApiError } from "../api/client";
import { useChange } from "../api/hooks";
import { Button, TextField } from "./controls";
import { Icon } from "./Icon";
import { Notice } from "./layout";
import { toast } from "./Toasts";

const ShowDialog = createContext<(dialog: ReactNode) => void>(() => undefined);

/**
 * Shows a dialog, or with `null` closes it. It keeps the props that it was opened with while the page behind it
 * refreshes, so a change is sent with the version that its author saw.
 */
export const useDialog = () => use(ShowDialog);

export function DialogHost({ children }: { children: ReactNode }) {
  const [dialog, show] = useState<ReactNode>(null);
  // A dialog is about the page behind it, so a link in it, or the Back button, closes it.
  const path = useLocation({ select: ({ pathname }) => pathname });
  const [followed, setFollowed] = useState(path);
  if (path !== followed) {
    setFollowed(path);
    show(null);
  }
  return (
    <ShowDialog value={show}>
      {children}
      {dialog}
    </ShowDialog>
  );
}

interface ModalProps {
  title: string;
  description?: ReactNode;
  wide?: boolean;
  children?: ReactNode;
}

export function Modal({ title, description, wide, children }: ModalProps) {
  const show = useDialog();
  return (
    <Dialog.Root open disablePointerDismissal onOpenChange={() => show(null)}>
      <Dialog.Portal>
        <Dialog.Backdrop className="backdrop" />
        <Dialog.Popup className={wide ? "dialog wide" : "dialog"}>
          <div className="dialog-head">
            <Dialog.Title>{title}</Dialog.Title>
            {description && <Dialog.Description className="muted">{description}</Dialog.Description>}
          </div>
          {children}
          <Dialog.Close className="button quiet dialog-close" aria-label="Close">
            <Icon name="close" />
          </Dialog.Close>
        </Dialog.Popup>
      </Dialog.Portal>
    </Dialog.Root>
  );
}

export function DoneButton() {
  const show = useDialog();
  return (
    <div className="dialog-actions">
      <Button look="primary" autoFocus onClick={() => show(null)}>
        Done
      </Button>
    </div>
  );
}

export function Refusal({ error, tone = "bad" }: { error: Error; tone?: "bad" | "warn" }) {
  const fields = error instanceof ApiError ? error.fields : [];
  return (
    <Notice tone={tone}>
      {fields.length === 0 && error.message}
      {fields.map(({ field, message }) => (
        <p key={field + message}>
          <code>{field}</code>: {message}
        </p>
      ))}
    </Notice>
  );
}

interface FormProps {
  action: string;
  danger?: boolean;
  disabled?: boolean;
  change: { isPending: boolean; error: Error | null };
  onSubmit: () => void;
  children: ReactNode;
}

export function DialogForm({ action, danger, disabled, change, onSubmit, children }: FormProps) {
  const show = useDialog();
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (!change.isPending) onSubmit();
      }}
    >
      {children}
      {change.error && <Refusal error={change.error} />}
      <div className="dialog-actions">
        <Button onClick={() => show(null)}>Cancel</Button>
        <Button type="submit" look={danger ? "danger" : "primary"} disabled={disabled} aria-busy={change.isPending}>
          {action}
        </Button>
      </div>
    </form>
  );
}

export function ReasonField(props: { value: string; onChange: (reason: string) => void }) {
  return (
    <TextField
      label="Reason"
      required
      placeholder="Ticket number and a few words"
      hint="Kept in the audit log, with your name."
      {...props}
    />
  );
}

interface ReasonDialogProps<Result> extends ModalProps {
  action: string;
  danger?: boolean;
  disabled?: boolean;
  /** Once it has worked: words to say, or the dialog that follows. */
  done: string | ((result: Result) => ReactNode);
  send: (reason: string) => Promise<Result>;
}

/** A change that needs a reason. */
export function ReasonDialog<Result>(props: ReasonDialogProps<Result>) {
  const { action, danger, disabled, done, send, children, ...modal } = props;
  const show = useDialog();
  const [reason, setReason] = useState("");
  const change = useChange(send);
  const onSuccess = (result: Result) => {
    show(typeof done === "string" ? null : done(result));
    if (typeof done === "string") toast(done);
  };
  const submit = () => change.mutate(reason, { onSuccess });
  return (
    <Modal {...modal}>
      <DialogForm action={action} danger={danger} disabled={disabled} change={change} onSubmit={submit}>
        {children}
        <ReasonField value={reason} onChange={setReason} />
      </DialogForm>
    </Modal>
  );
}
